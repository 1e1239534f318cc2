// The order of commands, fences, and threads.
#include "cases/cases.hpp"

#include <unistd.h>

namespace cubedock::conform {
namespace {

constexpr std::uint64_t message_size = 65536;
constexpr int rounds = 3;
constexpr auto wait_rule = "stream_wait holds back the stream's later commands until the fence.";

/// Each copy reads what the last one wrote, and the next overwrites what it has read.
void stream_order(Subject& subject) {
  Stream stream{subject};
  for (const auto& [bytes, count] : {std::pair{4 * mebibyte, 4}, {64, 1000}}) {
    const Bytes first = pattern(bytes, 1), second = pattern(bytes, 2);
    const Memory a = stream.upload(first), b = stream.upload(second);
    const Memory spare{subject, on_device, bytes};
    for (int swap = 0; swap < 2 * count + 1; ++swap) {
      stream.copy(spare.at(), a.at(), bytes);
      stream.copy(a.at(), b.at(), bytes);
      stream.copy(b.at(), spare.at(), bytes);
    }
    stream.expect(a.at(), second, "one of two buffers that were swapped an odd number of times");
    stream.expect(b.at(), first, "the other of two buffers that were swapped");
  }
}

void stream_starts(Subject& subject) {
  const Stream stream{subject};
  Marker marker{subject};
  for (int round = 0; round < rounds; ++round) {
    marker.queue(stream);
    require(marker.arrives_within(subject.patience_seconds), "a copy had not arrived after {} s",
            subject.patience_seconds);
    stream.finish();
  }
}

void fence_wait(Subject& subject) {
  const Stream stream{subject};
  stream.finish();
  Backlog backlog{subject};
  for (int round = 0; round < rounds; ++round) {
    backlog.queue(stream);
    const Fence fence = stream.fence();
    subject.plugin.wait_for_fence(fence);
    require(backlog.is_done(), "wait_for_fence returned before the last copy had arrived");
    require(is_reached(subject, fence), "query_fence denies a fence that was waited for");
    subject.plugin.wait_for_fence(fence);
  }
}

void fence_query(Subject& subject) {
  const Stream stream{subject};
  Backlog backlog{subject};
  for (int round = 0; round < rounds; ++round) {
    backlog.queue(stream);
    const Fence fence = stream.fence();
    for (double waited = 0; !is_reached(subject, fence); waited += 1e-4) {
      require(waited < subject.patience_seconds, "query_fence alone never finds the fence reached");
      usleep(100);
    }
    require(backlog.is_done(), "query_fence said `reached` before the last copy had arrived");
  }
}

void no_blocking(Subject& subject) {
  const Stream stream{subject}, other{subject};
  Fence fence;
  const auto check = [&](std::string_view slot, const Action& call) {
    expect_no_blocking(subject, stream, slot, [&] {
      fence = stream.fence();
      return call;
    });
  };
  check("query_fence", [&] { static_cast<void>(is_reached(subject, fence)); });
  check("destroy_fence", [&] { fence.reset(); });
  check("stream_wait", [&] { other.wait(fence); });
  other.finish();
}

void wait_on_other(Subject& subject, bool keeps_fence) {
  Stream producer{subject}, consumer{subject};
  Backlog backlog{subject};
  const Memory shared = producer.upload(pattern(message_size, 0)),
               seen{subject, on_device, message_size};
  for (int round = 1; round <= rounds; ++round) {
    const Memory fresh = producer.upload(pattern(message_size, round));
    backlog.queue(producer);
    producer.copy(shared.at(), fresh.at(), message_size);
    Fence fence = producer.fence();
    consumer.wait(fence);
    if (!keeps_fence) fence.reset();
    consumer.copy(seen.at(), shared.at(), message_size);
    consumer.finish();
    require(backlog.is_done(), "the waiting stream finished ahead of the one that it waited for");
    consumer.expect(seen.at(), pattern(message_size, round), "what the waiting stream read");
    producer.finish();
  }
}

/// A buffer goes round a ring of streams, each of which also waits for a fence of its own.
void wait_in_ring(Subject& subject) {
  constexpr std::uint64_t hops = 60;
  std::vector<Stream> streams;
  while (streams.size() < 3) streams.emplace_back(subject);
  const Memory path = streams[0].upload(pattern((hops + 1) * message_size, 1));
  Fence fence = streams[0].fence();
  for (std::uint64_t hop = 0; hop < hops; ++hop) {
    const Stream& stream = streams[hop % streams.size()];
    stream.wait(fence);
    stream.copy(path.at((hop + 1) * message_size), path.at(hop * message_size), message_size);
    fence = stream.fence();
    stream.wait(fence);
  }
  streams[0].wait(fence);
  streams[0].expect(path.at(hops * message_size), pattern(message_size, 1),
                    "the end of a chain of copies");
  for (const Stream& stream : streams) stream.finish();
}

void own_streams(Subject& subject) {
  in_parallel(16, 4, [&](std::size_t task) {
    Stream stream{subject};
    for (std::uint64_t round = 0; round < 8; ++round) {
      const Bytes bytes = pattern(1000 + 999 * round, task * 8 + round);
      const Memory from = stream.upload(bytes), to{subject, on_device, bytes.size()};
      stream.copy(to.at(), from.at(), bytes.size());
      stream.expect(to.at(), bytes, "one thread's own memory");
    }
  });
}

void shared_objects(Subject& subject) {
  std::optional<Stream> stream;
  in_parallel(1, 1, [&](std::size_t) { stream.emplace(subject); });
  Backlog backlog{subject};
  for (int round = 0; round < rounds; ++round) {
    Fence fence;
    in_parallel(1, 1, [&](std::size_t) { backlog.queue(*stream); });
    in_parallel(1, 1, [&](std::size_t) { fence = stream->fence(); });
    in_parallel(4, 4, [&](std::size_t task) {
      if (task == 0) stream->finish();
      if (!is_reached(subject, fence)) subject.plugin.wait_for_fence(fence);
      require(backlog.is_done(), "one of several threads saw a fence reached too early");
    });
  }
  in_parallel(1, 1, [&](std::size_t) { stream.reset(); });
}

void release_streams(Subject& subject) {
  Marker marker{subject};
  const PluginSlots& plugin = subject.plugin;
  expect_no_leak("stream", 16, [&] {
    const auto stream = plugin.create_stream.create(plugin.destroy_stream, subject.device);
    marker.queue(stream);
    plugin.wait_for_fence(plugin.create_fence.create(plugin.destroy_fence, stream));
    return stream.share();
  });
}

void release_fences(Subject& subject) {
  const Stream stream{subject};
  Marker marker{subject};
  expect_no_leak("copy and fence", 100, [&] {
    marker.queue(stream);
    const Fence fence = stream.fence();
    subject.plugin.wait_for_fence(fence);
    return fence.share();
  });
}

}  // namespace

Cases stream_cases() {
  return {
      {"stream.order", rules::order, stream_order},
      {"stream.starts", rules::starts, stream_starts},
      {"stream.release", rules::release, release_streams},
      {"fence.wait", rules::fence, fence_wait},
      {"fence.query", rules::fence, fence_query},
      {"fence.no_blocking", "query_fence, destroy_fence and stream_wait do not block the caller.",
       no_blocking},
      {"fence.release", rules::release, release_fences},
      {"stream_wait.holds_back", wait_rule, [](Subject& subject) { wait_on_other(subject, true); }},
      {"stream_wait.destroyed_fence", "A fence may be destroyed while streams wait for it.",
       [](Subject& subject) { wait_on_other(subject, false); }},
      {"stream_wait.ring", wait_rule, wait_in_ring},
      {"threads.own_streams", "Slots marked [any] may be called by several threads at once.",
       own_streams},
      {"threads.shared_objects", "Any thread may use a stream or a fence.", shared_objects},
  };
}

}  // namespace cubedock::conform

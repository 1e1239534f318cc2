#include "execution/streams/stream_pool.hpp"

#include "execution/foreign_memory.hpp"

#include <cubedock/interrupt.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

namespace cubedock::detail {
namespace {

/// A plugin's stream may hold a thread and a workspace, and a busy one holds its freed memory.
constexpr std::size_t max_spares = 8;
constexpr std::chrono::microseconds pause_between_looks{50};

}  // namespace

StreamPool::~StreamPool() {
  // Releasing memory looks at the streams that used it, so all of them must still be there.
  for (DeviceStream& stream : streams_) stream.drops.abandon();
}

DeviceStream& StreamPool::borrow() {
  // The new stream can then follow what was written so far without following all that comes later.
  for (DeviceStream* stream : all()) stream->mark_end();
  // No plugin can wait for the first of several fences, and any one of them may be hours away.
  while (true) {
    if (DeviceStream* stream = try_borrow()) return *stream;
    std::this_thread::sleep_for(pause_between_looks);
    InterruptScope::poll();
  }
}

DeviceStream* StreamPool::try_borrow() {
  const std::scoped_lock lock{mutex_};
  std::size_t busy = 0;
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    DeviceStream* stream = *spare;
    const bool has_finished = stream->poll(stream->mark_end());
    if (stream->has_failed()) continue;
    if (has_finished) {
      stream->start_afresh();
      spares_.erase(spare);
      ++lent_;
      return stream;
    }
    ++busy;
  }
  if (busy >= max_spares) return nullptr;
  DeviceStream& stream = open(driver_.create("create a stream", driver_.table.destroy_stream,
                                             driver_.table.create_stream, driver_.device()));
  ++lent_;
  return &stream;
}

DeviceStream& StreamPool::borrow_over(void* native) {
  Owned<cubedock_stream> handle = wrap_native_stream(driver_, native);

  const std::scoped_lock lock{mutex_};
  // To follow a busy spare costs nothing where its native stream is the same one.
  auto spare = std::ranges::find(foreign_spares_, native,
                                 [&](DeviceStream* stream) { return foreign_streams_[stream]; });
  if (spare == foreign_spares_.end()) {
    spare = std::ranges::find_if(foreign_spares_, &DeviceStream::is_idle);
    if (spare != foreign_spares_.end()) (*spare)->start_afresh();
  }
  DeviceStream* stream = nullptr;
  if (spare != foreign_spares_.end()) {
    stream = *spare;
    stream->move_to(std::move(handle));
    foreign_spares_.erase(spare);
  } else {
    stream = &open(std::move(handle));
  }
  foreign_streams_[stream] = native;
  stream->share();
  ++lent_;
  return *stream;
}

DeviceStream& StreamPool::open(Owned<cubedock_stream> handle) {
  // The lowest id, since the pools keep something for each up to the highest in use.
  const auto closed =
      std::ranges::find_if(closed_, [](const auto& entry) { return !entry.second->has_failed(); });
  if (closed == closed_.end()) {
    return streams_.emplace_back(driver_, static_cast<StreamId>(streams_.size()), drop_settings_,
                                 std::move(handle));
  }
  DeviceStream& stream = *closed_.extract(closed).mapped();
  stream.move_to(std::move(handle));
  return stream;
}

void StreamPool::give_back(DeviceStream& stream) noexcept {
  if (!may_tear_down()) return;
  stream.count_foreign_work();
  stream.share(false);
  try {
    stream.mark_end();  // So that it can be seen to be idle the first time that anyone asks.
  } catch (const Error&) {
    // The next call that needs this fence reports the failure.
  }
  std::unique_lock lock{mutex_};
  Spares& spares = foreign_streams_.contains(&stream) ? foreign_spares_ : spares_;
  spares.push_back(&stream);
  --lent_;
  lock.unlock();
  close_finished(spares, max_spares, 2);
}

bool StreamPool::has_lent_several() {
  const std::scoped_lock lock{mutex_};
  return lent_ > 1;
}

void StreamPool::trim() {
  for (Spares* spares : {&spares_, &foreign_spares_}) close_finished(*spares, 0, unlimited);
}

void StreamPool::close_surplus() {
  for (Spares* spares : {&spares_, &foreign_spares_}) {
    close_finished(*spares, max_spares, unlimited);
  }
}

void StreamPool::close_finished(Spares& spares, std::size_t kept, std::size_t looks) {
  std::vector<std::shared_ptr<cubedock_stream>> handles;  // They take a while to destroy.
  const std::scoped_lock lock{mutex_};
  for (looks = std::min(looks, spares.size()); looks > 0 && spares.size() > kept; --looks) {
    DeviceStream* stream = spares.front();
    spares.pop_front();
    if (!stream->poll(stream->issued())) {
      spares.push_back(stream);
      continue;
    }
    handles.push_back(stream->close());
    foreign_streams_.erase(stream);
    closed_.emplace(stream->id(), stream);
  }
}

Uses StreamPool::unfinished() {
  Uses ends;
  for (DeviceStream* stream : all()) {
    if (const Use end{stream, stream->issued()}; !end.known_reached()) ends.add(end);
  }
  return ends;
}

void StreamPool::drain_drops() {
  for (DeviceStream* stream : all()) stream->drops.drain();
}

std::vector<DeviceStream*> StreamPool::all() {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  std::vector<DeviceStream*> streams;
  for (DeviceStream& stream : streams_) streams.push_back(&stream);
  return streams;
}

}  // namespace cubedock::detail

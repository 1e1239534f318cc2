#include "cases/commands.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <latch>

namespace cubedock::conform {
namespace {

constexpr std::uint64_t few_rows = 8, many_rows = 2048;

/// A stream on which a mover runs.
class MoverStream : public Stream {
 public:
  MoverStream(const Subject& subject, const Mover& mover, std::uint64_t rows)
      : Stream(subject), size(rows * Mover::width * size_of(mover.dtype)), mover_(mover) {
    if (mover.scratch_size != 0) scratch_ = {subject, on_device, mover.scratch_size};
  }

  void move(cubedock_address to, cubedock_address from) const {
    mover_.queue(*this, {to, from, scratch_.at()});
  }

  /// Numbers that every type holds exactly.
  [[nodiscard]] Bytes blocks(std::uint64_t seed, std::uint64_t count = 1) const {
    Bytes bytes(count * size);
    visit_dtype(mover_.dtype, [&]<class T>(T) {
      std::ranges::transform(
          pattern(bytes.size() / sizeof(T), seed), reinterpret_cast<T*>(bytes.data()),
          [](std::byte byte) { return element_cast<T>(static_cast<int>(byte) % 16); });
    });
    return bytes;
  }

  const std::uint64_t size;  ///< Of a block, in bytes.

 private:
  const Mover& mover_;
  Memory scratch_;
};

void starts(const Subject& subject, const Mover& mover, std::uint64_t rows) {
  MoverStream stream{subject, mover, rows};
  Stream other{subject};
  const Memory to = stream.upload(
      stream.blocks(0), mover.visible_kind == on_host ? host_kind_for_kernels(subject) : on_device);
  for (const int round : {1, 2, 3}) {
    const Bytes bytes = stream.blocks(round);
    const Memory from = stream.upload(bytes);
    // A plugin may hold back what follows a wait, and forget to release it.
    if (round == 3) stream.wait(other.fence());
    stream.move(to.at(), from.at());
    const auto look = [&] {
      return to.host != nullptr ? to.load(to.size) : other.read(to.at(), to.size);
    };
    for (double waited = 0; look() != bytes && waited < subject.patience_seconds;) {
      waited += seconds_of([] { usleep(1000); });
    }
    const bool has_arrived = look() == bytes;
    stream.expect(to.at(), bytes, "its result");
    require(has_arrived, "its result had not arrived after {} s, and did after the next call",
            subject.patience_seconds);
  }
  other.finish();
}

/// Each step of a swap reads what an earlier one wrote, and overwrites what the last one read.
void order(const Subject& subject, const Mover& mover, std::uint64_t rows) {
  const int swap_count = rows == few_rows ? 101 : 3;
  MoverStream stream{subject, mover, rows};
  Backlog backlog{subject};
  for (const bool has_copies : {false, true}) {
    const Bytes first = stream.blocks(1), second = stream.blocks(2);
    const Memory a = stream.upload(first), b = stream.upload(second);
    const Memory spare = stream.upload(stream.blocks(3));
    bool copies = false;
    const auto step = [&](const Memory& to, const Memory& from) {
      copies ? stream.copy(to.at(), from.at(), stream.size) : stream.move(to.at(), from.at());
      copies = has_copies && !copies;
    };
    // Behind other work, the steps wait in the queue together.
    backlog.queue(stream, 0.005);
    for (int swap = 0; swap < swap_count; ++swap) {
      step(spare, a);
      step(a, b);
      step(b, spare);
    }
    const std::string what =
        fmt::format("a buffer that was swapped with another {} times, by these commands {}",
                    swap_count, has_copies ? "and copies in turn" : "alone");
    stream.expect(a.at(), second, what);
    stream.expect(b.at(), first, what);
  }
}

/// No copy stands between the command and the fence, or between the wait and the command.
void fences(const Subject& subject, const Mover& mover, std::uint64_t rows) {
  MoverStream producer{subject, mover, rows}, consumer{subject, mover, rows};
  Stream reader{subject};
  Backlog backlog{subject};
  const Memory shared = reader.upload(producer.blocks(0)), seen = reader.upload(producer.blocks(0));
  for (const int round : {1, 2, 3}) {
    const Bytes bytes = producer.blocks(round);
    const Memory fresh = reader.upload(bytes);
    backlog.queue(producer, 0.005);
    producer.move(shared.at(), fresh.at());
    consumer.wait(producer.fence());
    consumer.move(seen.at(), shared.at());
    consumer.finish();
    reader.expect(seen.at(), bytes, "what one stream passed to another, past a fence");
    producer.finish();
  }
}

/// One thread's share of a round: each command has a source and a destination of its own.
struct Racer {
  static constexpr std::uint64_t command_count = 250;

  Racer(const Subject& subject, const Mover& mover, std::uint64_t rows, std::uint64_t seed)
      : stream(subject, mover, rows),
        bytes(stream.blocks(seed, command_count)),
        from(stream.upload(bytes)),
        to(subject, on_device, bytes.size()) {}

  void race(std::latch& start) const {
    start.arrive_and_wait();
    for (std::uint64_t at = 0; at < bytes.size(); at += stream.size)
      stream.move(to.at(at), from.at(at));
  }

  [[nodiscard]] std::uint64_t count_wrong() {
    const Bytes found = stream.read(to.at(), to.size);
    std::uint64_t count = 0;
    for (std::uint64_t at = 0; at < bytes.size(); at += stream.size) {
      if (std::memcmp(&found[at], &bytes[at], stream.size) != 0) ++count;
    }
    return count;
  }

  MoverStream stream;
  Bytes bytes;
  Memory from, to;
};

void threads(const Subject& subject, const Mover& mover, std::uint64_t rows) {
  constexpr int thread_count = 4;
  std::deque<Racer> racers;
  for (int i = 0; i < thread_count; ++i) racers.emplace_back(subject, mover, rows, i);
  // A lock that is missing around a driver's calls spoils about one command in a thousand.
  double seconds = 0;
  for (std::uint64_t count = 0; count < (seconds < 0.5 ? 20'000 : 5000);) {
    std::uint64_t wrong = 0;
    seconds += seconds_of([&] {
      for (Racer& racer : racers) racer.stream.write(racer.to.at(), Bytes(racer.to.size));
      std::latch start{thread_count};
      in_parallel(thread_count, thread_count, [&](std::size_t i) { racers[i].race(start); });
      for (Racer& racer : racers) racer.stream.finish();
      for (Racer& racer : racers) wrong += racer.count_wrong();
    });
    count += thread_count * Racer::command_count;
    require(wrong == 0,
            "{} of {} results are wrong, from {} threads with a stream and buffers each", wrong,
            count, thread_count);
  }
}

}  // namespace

Cases with_command_cases(Cases cases, const std::string& group, MakeMovers make) {
  const auto add = [&](const char* name, const char* rule, auto check,
                       const std::vector<std::uint64_t>& sizes) {
    cases.push_back({group + "." + name, rule, [=](Subject& subject) {
                       for (const std::uint64_t rows : sizes) {
                         for (const Mover& mover : make(subject, rows)) {
                           subject.note("{}", mover.description);
                           check(subject, mover, rows);
                         }
                       }
                     }});
  };
  add("starts", rules::starts, starts, {few_rows});
  add("order", rules::order, order, {few_rows, many_rows});
  add("fences", "Fences and stream_wait cover every kind of command.", fences, {many_rows});
  add("threads", "Threads may queue commands at the same time, each on its own stream.", threads,
      {few_rows});
  return cases;
}

}  // namespace cubedock::conform

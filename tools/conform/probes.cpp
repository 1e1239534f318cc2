#include "probes.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

namespace cubedock::conform {
namespace {

/// The bytes that the process holds.
struct Footprint {
  Footprint() {
#if __GLIBC_PREREQ(2, 33)
    const auto usage = mallinfo2();
#else
    const auto usage = mallinfo();
#endif
    heap = static_cast<std::uint32_t>(usage.uordblks) + static_cast<std::uint32_t>(usage.hblkhd);
    std::ifstream{"/proc/self/statm"} >> mapped;
    mapped *= getpagesize();
  }

  [[nodiscard]] std::int32_t heap_since(const Footprint& before) const {
    return static_cast<std::int32_t>(heap - before.heap);
  }

  std::uint32_t heap = 0;  ///< Modulo 2^32, as older C libraries count it.
  std::int64_t mapped = 0;
};

}  // namespace

double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Backlog::Backlog(const Subject& subject)
    : host_(subject, on_host, 8 * mebibyte),
      device_(subject, on_device, host_.size),
      end_(subject) {
  host_.store(Bytes(host_.size));
  Stream stream{subject};
  const auto time_one = [&] {
    return seconds_of([&] {
      stream.copy(device_.at(), host_.at(), host_.size);
      stream.finish_checked();
    });
  };
  seconds_per_copy_ = std::min({time_one(), time_one(), time_one()});
}

void Backlog::queue(const Stream& stream, double seconds) {
  // A driver may hold back a caller who is far ahead of it.
  const int count = static_cast<int>(std::clamp(seconds / seconds_per_copy_, 2.0, 256.0));
  for (int i = 0; i < count; ++i) stream.copy(device_.at(), host_.at(), host_.size);
  end_.queue(stream);
}

void expect_no_blocking(const Subject& subject, const Stream& stream, std::string_view slot,
                        const std::function<Action()>& prepare) {
  Backlog backlog{subject};
  // On a busy machine any call may be slow once. One that blocks is slow every time.
  int slow_calls = 0;
  for (const double seconds : {0.01, 0.02, 0.04, 0.08, 0.16}) {
    backlog.queue(stream, seconds);
    const Action call = prepare();
    const bool was_busy = !backlog.is_done();
    const bool was_slow = seconds_of(call) > 0.002;
    const bool blocked = was_busy && was_slow && backlog.is_done();
    stream.finish();
    if (!blocked) break;
    ++slow_calls;
  }
  require(slow_calls < 5, "{} returned only once the stream's work was over", slot);
}

void expect_no_leak(std::string_view what, int count,
                    const std::function<std::shared_ptr<void>()>& make) {
  // Pools and caches grow at first, so one round without growth acquits.
  constexpr int rounds = 10;
  std::int64_t leaked = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<std::shared_ptr<void>> objects(count);
    const Footprint before;
    std::ranges::generate(objects, make);
    const Footprint alive;
    objects.clear();
    const Footprint after;
    // A driver's debug layers keep a few bytes of each object for good, which is a small share.
    const auto excess = [&](std::int64_t kept, std::int64_t taken, int least_block) {
      return kept >= std::int64_t{count} * least_block && 8 * kept >= taken ? kept : 0;
    };
    leaked = std::max(excess(after.heap_since(before), alive.heap_since(before), 16),
                      excess(after.mapped - before.mapped, alive.mapped - before.mapped, 4096));
    if (leaked == 0) return;
  }
  throw Failure{fmt::format("the process leaks {} bytes for each {}, in each of {} rounds of {}",
                            leaked / count, what, rounds, count),
                rules::release};
}

void in_parallel(std::size_t count, std::size_t threads,
                 const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> failures(std::min(count, threads));
  std::vector<std::thread> workers;
  for (std::exception_ptr& failure : failures) {
    workers.emplace_back([&] {
      try {
        for (std::size_t i = next++; i < count; i = next++) task(i);
      } catch (...) {
        failure = std::current_exception();
        next = count;
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void with_other_sizes(Subject& subject, const Action& body) {
  body();
  for (const Sizing sizing : {Sizing::Shorter, Sizing::Longer}) {
    subject.sizing = sizing;
    try {
      body();
    } catch (Failure& failure) {
      failure.detail.insert(
          0, sizing == Sizing::Longer ? "with longer structs, " : "with shorter structs, ");
      failure.rule = rules::sizes;
      throw;
    }
  }
  subject.sizing = Sizing::Exact;
}

}  // namespace cubedock::conform

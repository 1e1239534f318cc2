// What every side of a benchmark needs, the tool's own included.
#pragma once

#include "peers/peer.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <type_traits>

namespace cubedock::tool {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

template <class Function>
double seconds_to_run(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Runs `function` `count` times, and gives the seconds that each took by the host's clock.
template <class Function>
std::vector<double> time_each(std::size_t count, const Function& function) {
  std::vector<double> seconds(count);
  for (double& sample : seconds) sample = seconds_to_run(function);
  return seconds;
}

/// The host's seconds for `calls` of `function`. A quarter as many go first and do not count, since
/// the calls that follow a wait find the caches cold and the device asleep.
template <class Function>
double seconds_to_issue(std::uint64_t calls, const Function& function) {
  for (std::uint64_t i = 0; i < calls / 4; ++i) function();
  return seconds_to_run([&] {
    for (std::uint64_t i = 0; i < calls; ++i) function();
  });
}

/// Fills `size` bytes whose first `filled` hold the pattern, with `copy(offset, count)` from byte
/// 0.
template <class Copy>
void repeat_pattern(std::uint64_t filled, std::uint64_t size, const Copy& copy) {
  for (; filled < size; filled *= 2) copy(filled, std::min(filled, size - filled));
}

/// Remembers which pattern a side's inputs hold.
class LoadedPattern {
 public:
  /// Whether the caller must now fill its inputs with the workload's pattern.
  [[nodiscard]] bool needs_loading(const Workload& workload, bool memory_is_new) {
    const bool held = !memory_is_new && !workload.chained && dtype_ == workload.problem.dtype;
    dtype_ = workload.chained ? std::nullopt : std::optional{workload.problem.dtype};
    return !held;
  }

 private:
  std::optional<DType> dtype_;
};

}  // namespace cubedock::tool

// A rough estimate of a launch's time. It only has to rank the variants of one problem.
#pragma once

#include "loader/driver.hpp"

#include <cubedock/lang/kernel.hpp>

#include <algorithm>
#include <cmath>

namespace cubedock::detail {

/// Of one multiprocessor of a recent card. Times are in seconds.
namespace card {
inline constexpr double bandwidth = 22e9;       ///< Its share, when all are busy.
inline constexpr double lone_bandwidth = 70e9;  ///< When few are.
inline constexpr double instructions = 1.6e11;  ///< Of units, each second.
inline constexpr double units = 2048, cubes = 32, registers = 65536, shared_size = 228 * 1024;
inline constexpr double latency = 0.8e-6, step = 2e-9, barrier = 0.1e-6, start = 0.02e-6,
                        launch = 1.5e-6;
}  // namespace card

/// Of one core of a processor.
namespace core {
inline constexpr double bandwidth = 15e9;
inline constexpr double instructions = 6e9;            ///< Of planes, each second.
inline constexpr double cube = 10, plane_switch = 15;  ///< In instructions.
inline constexpr double registers = 8;                 ///< For elements.
inline constexpr double launch = 3e-6;
}  // namespace core

[[nodiscard]] inline bool is_gpu(const DeviceInfo& device) {
  return device.kind == DeviceKind::Discrete || device.kind == DeviceKind::Integrated;
}

struct Workload {
  std::uint64_t instructions = 0;  ///< Of one unit.
  std::uint64_t bytes = 0;         ///< In all, with what comes along in a line of the cache.
  std::uint64_t trips = 1;         ///< A unit's waits for memory, one after the other.
  std::uint64_t spaced = 0;        ///< A unit's elements that are not next to the next unit's.

  [[nodiscard]] double seconds(const lang::LaunchOptions& launch, const Driver& driver) const {
    const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
    const auto [x, y, z] = launch.cube_count.axes;
    const double cubes = std::max(real(x * y * z), 1.0);
    const double lanes = driver.kernel_target.value().plane_size;
    const auto [wide, high, deep] = launch.cube_size;
    const double planes = std::ceil(wide * high * deep / lanes);
    const double processors = std::max(real(driver.info.multiprocessor_count), 1.0);
    const double rounds = std::ceil(cubes / processors);

    if (!is_gpu(driver.info)) {
      // A core's lanes move as one only where each has the next element.
      const double issue = rounds *
                           (50 + planes * (real(instructions) + 2 * lanes * real(spaced))) /
                           core::instructions;
      return core::launch +
             std::hypot(real(bytes) / (std::min(processors, cubes) * core::bandwidth), issue);
    }
    const double resident = std::clamp(std::floor(1280 / (planes * lanes)), 1.0, card::cubes);
    const double life = real(trips) * card::latency + real(instructions) * card::step;
    return card::launch +
           std::hypot(
               real(bytes) / std::min(processors * card::bandwidth, cubes * card::lone_bandwidth),
               rounds * planes * lanes * real(instructions) / card::instructions,
               std::ceil(rounds / resident) * life);
  }
};

}  // namespace cubedock::detail

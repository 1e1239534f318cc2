// A rough estimate of a launch's time. It only has to rank the variants of one problem.
#pragma once

#include "loader/driver.hpp"

#include <cubedock/lang/kernel.hpp>

#include <algorithm>
#include <cmath>

namespace cubedock::detail {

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

    if (driver.info.kind != DeviceKind::Discrete && driver.info.kind != DeviceKind::Integrated) {
      // A core's lanes move as one only where each has the next element.
      const double issue =
          rounds * (50 + planes * (real(instructions) + 2 * lanes * real(spaced))) / 6e9;
      return 3e-6 + std::hypot(real(bytes) / (std::min(processors, cubes) * 15e9), issue);
    }
    const double resident = std::clamp(std::floor(1280 / (planes * lanes)), 1.0, 32.0);
    const double life = real(trips) * 0.7e-6 + real(instructions) * 2e-9;
    return 1.5e-6 + std::hypot(real(bytes) / std::min(processors * 22e9, cubes * 70e9),
                               rounds * planes * lanes * real(instructions) / 1.6e11,
                               std::ceil(rounds / resident) * life);
  }
};

}  // namespace cubedock::detail

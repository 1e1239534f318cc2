#pragma once

#include "support/devices.hpp"
#include "uniform.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

namespace cubedock::test {

inline constexpr std::uint64_t mib = 1 << 20;

inline constexpr std::uint64_t tight_limit = 192 * mib;

/// Under a sanitizer the longest tests repeat less.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
inline constexpr int slowdown = 20;
#else
inline constexpr int slowdown = 1;
#endif

enum class Room : std::uint8_t { Ample, Tight };

/// The same device with other pools, all empty. Catch2 runs the test case again for each preset.
inline Device with_each_preset(const Device& device, Room room = Room::Ample) {
  using enum MemoryPoolsPreset;
  const MemoryPoolsPreset preset = GENERATE(Elastic, SubSlices, ExclusivePages);
  // Opening a GPU can take seconds.
  // Never destroyed: a handle dropped at exit frees nothing, which LeakSanitizer would report.
  static auto& opened =
      *new std::map<std::tuple<std::string, MemoryPoolsPreset, Room>, std::optional<Device>>;
  std::optional<Device>& own = opened[{device.id(), preset, room}];
  if (!own) {
    Config config = base_config(device.backend());
    config.memory.pools = preset;
    if (room == Room::Tight) {
      config.memory.limit = tight_limit;
      config.memory.max_page_size = 32 * mib;
    }
    own = Runtime{config}.device(device.id());
  }
  own->trim();
  return *own;
}

}  // namespace cubedock::test

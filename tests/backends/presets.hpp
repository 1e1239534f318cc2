#pragma once

#include "support/devices.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>

namespace cubedock::test {

inline constexpr std::uint64_t mib = 1 << 20;

/// The same device with pools of its own. Catch2 runs the test case again for each preset.
inline Device with_each_preset(const Device& device, MemoryConfig memory = {}) {
  using enum MemoryPoolsPreset;
  Config config = base_config(device.backend());
  memory.pools = GENERATE(Elastic, SubSlices, ExclusivePages);
  config.memory = std::move(memory);
  return Runtime{config}.device(device.id());
}

inline Tensor filled(const Stream& stream, const Shape& shape, double value) {
  Tensor tensor = stream.allocate(DType::F32, shape);
  stream.fill(tensor, value);
  return tensor;
}

inline bool holds_only(const Stream& stream, const Tensor& tensor, float value) {
  return std::ranges::all_of(stream.download<float>(tensor), [&](float x) { return x == value; });
}

}  // namespace cubedock::test

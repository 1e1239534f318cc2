// How long the L2 cache is to keep what the copy engine loads.
#pragma once

#include <cstdint>

namespace cubedock::gpu::hopper {

constexpr std::uint64_t evict_normally = 0x1000000000000000;
constexpr std::uint64_t evict_first = 0x12f0000000000000;

}  // namespace cubedock::gpu::hopper

// CubeCL's two presets as lists of pools. `max_page_size` is a multiple of `alignment`.
#pragma once

#include <cubedock/config.hpp>

#include <cstdint>
#include <vector>

namespace cubedock::detail {

/// Sliced pools whose pages grow fourfold. What they pass on gets an exclusive page.
[[nodiscard]] std::vector<PoolConfig> sub_slices_pools(std::uint64_t max_page_size,
                                                       std::uint64_t alignment);

/// Up to 24 exclusive pools, spaced geometrically from 32 KiB.
[[nodiscard]] std::vector<PoolConfig> exclusive_pages_pools(std::uint64_t max_page_size,
                                                            std::uint64_t alignment);

}  // namespace cubedock::detail

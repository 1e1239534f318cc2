// How a problem is computed: the parameters that a user sees, and the cube that they make.
#pragma once

#include "matmul/interface.hpp"

#include <cstdint>
#include <string>

namespace cubedock::vulkan {

/// The parameters of all kernels. Each kernel lists the ones that it reads.
struct Tiling {
  std::uint32_t m, n, k;
  std::uint32_t stages = 1;
  std::uint32_t planes = 0;  ///< Zero leaves the choice to the kernel.
  std::uint32_t double_buffering = 1;
  std::uint32_t split_k = 1;
  std::uint32_t repack = 0;

  friend bool operator==(const Tiling&, const Tiling&) = default;
};

/// How a kernel's cubes wait for memory. The defaults are those of one that stages both operands.
struct Pace {
  double cube_latency = 1300;  ///< Cycles that a cube takes besides its steps and stores.
  double load_latency = 640;   ///< Cycles that a step waits at least.
  /// The part of a step that a lone cube cannot do while it waits for its loads.
  double exposed_share = 0.68;
  double cache_weight = 1;  ///< Of each byte that it reads from the cache.
};

/// What one cube takes from its multiprocessor. A step is tile_k of the walk along K.
struct Demand {
  std::uint64_t shared_bytes = 0;
  double registers = 0;          ///< Of each unit.
  double arithmetic_cycles = 0;  ///< For a step, on the multiprocessor's whole arithmetic.
  double shared_traffic = 0;     ///< Bytes that a step reads from shared memory.
  double finishing_cycles = 60;  ///< After the last step, besides the stores.
  Pace pace{};
  bool is_corrected = false;  ///< By the weights that were fitted to timings of `streamed`.
};

struct Cube {
  std::string shader;
  Constants constants;           ///< The plan adds those that describe the problem and the tile.
  std::uint32_t plane_size = 0;  ///< If the shader depends on it.
  bool left_follows_k = false;
  Demand demand;
};

}  // namespace cubedock::vulkan

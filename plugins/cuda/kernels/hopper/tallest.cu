// f16, bf16 and tf32, in tiles of 256 rows.
#include "kernels/hopper/matmul.cuh"
#include "kernels/hopper/widths.hpp"

namespace cubedock::gpu::hopper {

#define CUBEDOCK_DEFINE(N) CUBEDOCK_WGMMA_KERNEL(TallestTile, N)
CUBEDOCK_TALLEST_WIDTHS(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu::hopper

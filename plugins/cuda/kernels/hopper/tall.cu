// f16, bf16 and tf32, in tiles of 192 rows.
#include "kernels/hopper/matmul.cuh"
#include "kernels/hopper/widths.hpp"

namespace cubedock::gpu::hopper {

#define CUBEDOCK_DEFINE(N) CUBEDOCK_WGMMA_KERNEL(TallTile, N)
CUBEDOCK_TALL_WIDTHS(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu::hopper

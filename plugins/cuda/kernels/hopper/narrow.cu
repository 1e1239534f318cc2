// f16, bf16 and tf32, in tiles up to 128 wide.
#include "kernels/hopper/matmul.cuh"
#include "kernels/hopper/widths.hpp"

namespace cubedock::gpu::hopper {

#define CUBEDOCK_DEFINE(N) CUBEDOCK_WGMMA_KERNEL(DirectTile, N)
CUBEDOCK_NARROW_WIDTHS(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu::hopper

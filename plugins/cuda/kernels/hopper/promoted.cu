// e4m3 and split f32, whose partial sums are added outside the tensor cores.
#include "kernels/hopper/matmul.cuh"
#include "kernels/hopper/widths.hpp"

namespace cubedock::gpu::hopper {

#define CUBEDOCK_DEFINE(N) CUBEDOCK_WGMMA_KERNEL(PromotedTile, N)
CUBEDOCK_PROMOTED_WIDTHS(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu::hopper

// i8.
#include "kernels/hopper/matmul.cuh"
#include "kernels/hopper/widths.hpp"

namespace cubedock::gpu::hopper {

#define CUBEDOCK_DEFINE(N) CUBEDOCK_WGMMA_KERNEL(IntegerTile, N)
CUBEDOCK_INTEGER_WIDTHS(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu::hopper

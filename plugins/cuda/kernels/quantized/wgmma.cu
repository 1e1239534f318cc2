// Compiled once for each width of a tile, so that a device loads only those that it uses.
#include "kernels/quantized/wgmma.cuh"

namespace cubedock::gpu::quantized {

CUBEDOCK_KERNEL(wgmma_units(CUBEDOCK_TILE_LINES), 1)
wgmma(CUBEDOCK_BY_VALUE WgmmaArguments arguments) {
  multiply_many_rows<CUBEDOCK_TILE_LINES>(arguments);
}

}  // namespace cubedock::gpu::quantized

#include "matmul/fitted/correction.hpp"

namespace cubedock::gpu {
namespace {

constexpr fitted::Network<WgmmaFeatures> wgmma_network{
#include "matmul/fitted/wgmma.inc"
};

constexpr fitted::Network<TileFeatures> tile_network{
#include "matmul/fitted/tiles.inc"
};

}  // namespace

double correction_for(const WgmmaFeatures& features) { return wgmma_network(features); }
double correction_for(const TileFeatures& features) { return tile_network(features); }

}  // namespace cubedock::gpu

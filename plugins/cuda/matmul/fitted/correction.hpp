// The factors between the kernels' rough estimates and their times on a Hopper card.
#pragma once

#include "fitted/network.hpp"

#include <array>

namespace cubedock::gpu {

using fitted::log_of;
using fitted::make_features;

using WgmmaFeatures = std::array<float, 57>;
using TileFeatures = std::array<float, 33>;

[[nodiscard]] double correction_for(const WgmmaFeatures& features);
[[nodiscard]] double correction_for(const TileFeatures& features);

}  // namespace cubedock::gpu

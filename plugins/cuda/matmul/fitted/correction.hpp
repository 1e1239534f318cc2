// What timings have taught about a cost model's errors. A small network reads the features of a
// variant, and gives the factor between its estimate and its time on a Hopper card.
//
// benchmarks/cost_model/fit.py writes the weights. A change of the features needs a new fit.
#pragma once

#include <array>
#include <cmath>

namespace cubedock::gpu {

using WgmmaFeatures = std::array<float, 50>;
using TileFeatures = std::array<float, 32>;

template <class... Values>
std::array<float, sizeof...(Values)> make_features(Values... values) {
  return {static_cast<float>(values)...};
}

/// Sizes and counts act by their ratios.
inline float log_of(double value) { return std::log2(static_cast<float>(value)); }

[[nodiscard]] double correction_for(const WgmmaFeatures& features);
[[nodiscard]] double correction_for(const TileFeatures& features);

}  // namespace cubedock::gpu

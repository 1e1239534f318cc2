#include "matmul/fitted/correction.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::gpu {
namespace {

constexpr std::size_t first_width = 48, second_width = 24;
/// No estimate moves by more than e to this power, whatever the network makes of a strange problem.
constexpr float max_exponent = 1.2F;

template <std::size_t Inputs, std::size_t Outputs>
struct Layer {
  std::array<float, Outputs> biases;
  std::array<std::array<float, Outputs>, Inputs> weights;

  /// A negative input counts as zero.
  std::array<float, Outputs> operator()(const std::array<float, Inputs>& inputs) const {
    std::array<float, Outputs> outputs = biases;
    for (std::size_t i = 0; i < Inputs; ++i) {
      const float input = std::max(inputs[i], 0.0F);
      for (std::size_t j = 0; j < Outputs; ++j) outputs[j] += input * weights[i][j];
    }
    return outputs;
  }
};

template <class Features>
struct Network {
  Features lowest, highest;  ///< In the timings. Beyond them, a feature has no further effect.
  Layer<std::tuple_size_v<Features>, first_width> first;
  Layer<first_width, second_width> second;
  Layer<second_width, 1> last;

  double operator()(Features features) const {
    for (std::size_t i = 0; i < features.size(); ++i) {
      features[i] = std::min(features[i], highest[i]) - lowest[i];
    }
    return std::exp(std::clamp(last(second(first(features)))[0], -max_exponent, max_exponent));
  }
};

constexpr Network<WgmmaFeatures> wgmma_network{
#include "matmul/fitted/wgmma.inc"
};

constexpr Network<TileFeatures> tile_network{
#include "matmul/fitted/tiles.inc"
};

}  // namespace

double correction_for(const WgmmaFeatures& features) { return wgmma_network(features); }
double correction_for(const TileFeatures& features) { return tile_network(features); }

}  // namespace cubedock::gpu

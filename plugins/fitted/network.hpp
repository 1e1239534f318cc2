// What timings have taught about a cost model's errors. A small network reads the features of a
// variant, and gives the factor between its rough estimate and its time.
//
// benchmarks/cost_model/fit.py writes the weights. A change of the features needs a new fit.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace cubedock::fitted {

template <class... Values>
std::array<float, sizeof...(Values)> make_features(Values... values) {
  return {static_cast<float>(values)...};
}

/// Sizes and counts act by their ratios.
template <class Number>
float log_of(Number value) {
  return std::log2(static_cast<float>(value));
}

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
  static constexpr std::size_t first_width = 64, second_width = 32;
  /// No estimate moves by more than e to this power, whatever the network makes of a strange
  /// problem.
  static constexpr float max_exponent = 1.2F;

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

}  // namespace cubedock::fitted

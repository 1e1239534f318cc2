// custom_kernel [DEVICE]
//
// Runs a two-layer perceptron made of matmul and a softmax of our own, directly and as a graph.
// Exits with 0 only if both match the same sums on the host.
#include <cubedock/cubedock.hpp>
#include <cubedock/lang.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <span>
#include <vector>

using namespace cubedock;

namespace {

constexpr std::uint64_t batch = 37, inputs = 200, hidden = 300, classes = 101;

/// Replaces each row of a matrix by its softmax, on any backend. A cube takes a row, and its units
/// share the columns.
void softmax_rows(const lang::Tensor<float>& x) {
  const auto row = lang::cube_pos();
  const auto for_own_columns = [&](const auto& body) {
    lang::for_range(lang::unit_pos(), x.shape(1), lang::cube_size(), body);
  };
  lang::Variable<float> top = -INFINITY, total = 0;
  for_own_columns([&](const auto& j) { top = lang::maximum(top, x(row, j)); });
  top = lang::cube_max(top);
  for_own_columns([&](const auto& j) { total += lang::exp(x(row, j) - top); });
  total = lang::cube_sum(total);
  for_own_columns([&](const auto& j) { x(row, j) = lang::exp(x(row, j) - top) / total; });
}

const lang::Kernel softmax{"softmax", softmax_rows};

using Values = std::vector<float>;

Values random_values(std::uint64_t count, std::mt19937& random) {
  Values values(count);
  std::normal_distribution<float> normal{0, 0.3F};
  for (float& value : values) value = normal(random);
  return values;
}

/// A layer's weights and bias, on the host and on the device.
struct Layer {
  Layer(const Stream& stream, std::uint64_t from, std::uint64_t to, std::mt19937& random)
      : host_weights(random_values(from * to, random)),
        host_bias(random_values(to, random)),
        weights(stream.upload<float>(host_weights, {from, to}, Lifetime::Persistent)),
        bias(stream.upload<float>(host_bias, {to}, Lifetime::Persistent)) {}

  [[nodiscard]] Values on_host(std::span<const float> x) const {
    Values y = host_bias;
    for (std::size_t i = 0; i < host_weights.size(); ++i)
      y[i % y.size()] += x[i / y.size()] * host_weights[i];
    return y;
  }

  Values host_weights, host_bias;
  Tensor weights, bias;
};

bool matches_host(const char* how, const Values& seen, const Values& x, const Layer& first,
                  const Layer& second) {
  bool matches = true;
  for (std::uint64_t row = 0; row < batch; ++row) {
    Values h = first.on_host(std::span{x}.subspan(row * inputs, inputs));
    for (float& value : h) value = std::max(value, 0.0F);
    const Values logits = second.on_host(h);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit);
    for (std::uint64_t i = 0; i < classes; ++i) {
      const double expected = std::exp(double{logits[i]}) / sum;
      matches &= std::abs(seen[row * classes + i] - expected) <= 1e-3 * expected;
    }
  }
  std::cout << how << (matches ? ": matches the host\n" : ": differs from the host\n");
  return matches;
}

bool run(const Device& device) {
  std::cout << device.id() << ", " << device.info().name << '\n';
  const Stream stream = device.create_stream();
  std::mt19937 random{1};
  const Layer first{stream, inputs, hidden, random};
  const Layer second{stream, hidden, classes, random};

  const auto forward = [&](const Stream& on, const Tensor& x) {
    const Tensor h =
        matmul(on, x, first.weights, {.bias = first.bias, .activation = Activation::Relu});
    Tensor y = matmul(on, h, second.weights, {.bias = second.bias});
    softmax(on, {.cube_count = {batch}, .cube_size = {64}}, y);
    return y;
  };

  Values values = random_values(batch * inputs, random);
  const Tensor x = stream.upload<float>(values, {batch, inputs});
  bool all_match =
      matches_host("directly", stream.download<float>(forward(stream, x)), values, first, second);

  // A graph always works on the same memory, so new inputs are written into x.
  Tensor y;
  const Graph graph = device.record([&](const Stream& recorder) { y = forward(recorder, x); });
  for (const char* how : {"as a graph", "on other inputs"}) {
    values = random_values(batch * inputs, random);
    stream.upload_into(x, std::as_bytes(std::span{values}));
    stream.replay(graph);
    all_match &= matches_host(how, stream.download<float>(y), values, first, second);
  }
  return all_match;
}

}  // namespace

int main(int argc, char** argv) try {
  const Runtime runtime;
  return run(argc > 1 ? runtime.device(argv[1]) : runtime.device()) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

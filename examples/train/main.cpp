// train [CONFIG.yaml]
//
// Trains a perceptron to tell the arms of a spiral apart. The config alone chooses the device, as
// with `backends: [vulkan]`. Exits with 0 only if the loss falls, and new points are told apart.
#include <cubedock/cubedock.hpp>

#include <array>
#include <iostream>
#include <numbers>
#include <vector>

using namespace cubedock;

namespace {

constexpr std::uint64_t arms = 3, point_count = 384, hidden_size = 64;
constexpr int steps = 300, steps_per_report = 50;
constexpr double learning_rate = 0.3, momentum = 0.9;

struct Spiral {
  Tensor points;  ///< [point_count, 2]
  Tensor labels;  ///< [point_count, 1]: the arm of each.
};

Spiral draw_spiral(const Stream& stream, std::uint64_t seed) {
  const auto place =
      fuse([](const Expression& arm, const Expression& along, const Expression& noise) {
        const Expression radius = 0.1 + along;
        const Expression angle = arm * (2 * std::numbers::pi / arms) + 4 * along + 0.2 * noise;
        return std::array{radius * cos(angle), radius * sin(angle)};
      });
  const Shape column{point_count, 1};
  const Tensor labels = remainder(stream, arange(stream, 0, point_count), arms).reshaped(column);
  const auto [x, y] = place(stream, labels, random_uniform(stream, column, {.seed = seed}),
                            random_normal(stream, column, {.seed = seed + 1}));
  return {concat(stream, {x, y}, {.axis = 1}), labels};
}

class Parameter {
 public:
  Parameter(const Stream& stream, const Tensor& initial)
      : value(initial), velocity_(zeros(stream, initial.shape())) {}

  /// Gradient descent with momentum, as one kernel that works in place.
  void descend(const Stream& stream, const Tensor& gradient) const {
    static const auto step =
        fuse([](const Expression& old, const Expression& velocity, const Expression& slope) {
          const Expression faster = momentum * velocity + slope;
          return std::array{old - learning_rate * faster, faster};
        });
    step.into(stream, {value, velocity_}, value, velocity_, gradient);
  }

  const Tensor value;

 private:
  Tensor velocity_;
};

class Layer {
 public:
  Layer(const Stream& stream, const Shape& shape, double deviation, std::uint64_t seed)
      : weights_(stream, multiply(stream, random_normal(stream, shape, {.seed = seed}), deviation)),
        bias_(stream, zeros(stream, {shape[1]})) {}

  [[nodiscard]] Tensor forward(const Stream& stream, const Tensor& x,
                               Activation activation = Activation::None) const {
    return matmul(stream, x, weights_.value, {.bias = bias_.value, .activation = activation});
  }

  /// `slope` is the loss's gradient by the layer's sums. This gives the gradient by its input.
  [[nodiscard]] Tensor backward(const Stream& stream, const Tensor& slope) const {
    return matmul(stream, slope, weights_.value.transposed());
  }

  void learn(const Stream& stream, const Tensor& x, const Tensor& slope) const {
    weights_.descend(stream, matmul(stream, x.transposed(), slope));
    bias_.descend(stream, sum(stream, slope, {.axis = 0}));
  }

 private:
  Parameter weights_, bias_;
};

class Perceptron {
 public:
  explicit Perceptron(const Stream& stream)
      : first_(stream, {2, hidden_size}, 1, 10), second_(stream, {hidden_size, arms}, 0.1, 11) {}

  /// Takes one step, and gives the cross entropy before it.
  [[nodiscard]] Tensor train(const Stream& stream, const Spiral& data) const {
    static const auto loss_slope =
        fuse([](const Expression& log_share, const Expression& arm, const Expression& label) {
          return (exp(log_share) - (arm == label)) / point_count;
        });
    static const auto relu_slope =
        fuse([](const Expression& y, const Expression& slope) { return where(y > 0, slope, 0); });

    const Tensor hidden = first_.forward(stream, data.points, Activation::Relu);
    const Tensor log_shares = log_softmax(stream, second_.forward(stream, hidden));
    const Tensor slope = loss_slope(stream, log_shares, arange(stream, 0, arms), data.labels);
    first_.learn(stream, data.points, relu_slope(stream, hidden, second_.backward(stream, slope)));
    second_.learn(stream, hidden, slope);
    return negative(stream, mean(stream, take_along_axis(stream, log_shares, data.labels)));
  }

  /// The share of the points whose arm it gets right.
  [[nodiscard]] float accuracy(const Stream& stream, const Spiral& data) const {
    const Tensor hidden = first_.forward(stream, data.points, Activation::Relu);
    const Tensor guesses =
        argmax(stream, second_.forward(stream, hidden), {.axis = 1, .keepdims = true});
    return stream.download<float>(mean(stream, equal(stream, guesses, data.labels))).front();
  }

 private:
  Layer first_, second_;
};

bool run(const Device& device) {
  std::cout << device.id() << ", " << device.info().name << '\n';
  const Stream stream = device.create_stream();
  const Spiral data = draw_spiral(stream, 1);
  const Perceptron network{stream};

  // A step is recorded once. Each replay then changes the same weights, and writes the same loss.
  Tensor loss;
  const Graph step =
      device.record([&](const Stream& recorder) { loss = network.train(recorder, data); });
  std::vector<float> losses;
  for (int count = 0; count <= steps; ++count) {
    stream.replay(step);
    if (count % steps_per_report != 0) continue;
    losses.push_back(stream.download<float>(loss).front());
    std::cout << "step " << count << ": loss " << losses.back() << '\n';
  }

  const float accuracy = network.accuracy(stream, draw_spiral(stream, 3));
  std::cout << "right on new points: " << 100 * accuracy << "%\n";
  return losses.back() < losses.front() / 10 && accuracy > 0.97F;
}

}  // namespace

int main(int argc, char** argv) try {
  const Runtime runtime{argc > 1 ? Config::load(argv[1]) : Config::load_default()};
  return run(runtime.device()) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

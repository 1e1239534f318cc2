// The epilogue at the ends of a type's range, and beside operands that are not numbers.
#include "matmul/own_kernels.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <set>
#include <valarray>

namespace cubedock::test {
namespace {

using enum DType;
using Doubles = std::vector<double>;

constexpr std::uint64_t argument_count = 4096;
constexpr double infinity = std::numeric_limits<double>::infinity();

struct FloatFormat {
  double epsilon, largest;
  double negligible;  ///< A result below this may be off by this much.
  double allowed;     ///< The relative error, in epsilons.
};

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case F16: return {0x1p-10, 65504, 0x1p-24, 1};
    case BF16: return {0x1p-7, 0x1.fep127, 0x1p-126, 1};
    case F32: return {0x1p-23, std::numeric_limits<float>::max(), 0x1p-126, 16};
    default: return {0x1p-52, std::numeric_limits<double>::max(), 0x1p-1022, 16};
  }
}

Tensor upload_as(const Stream& stream, DType dtype, const Doubles& values, const Shape& shape) {
  return visit_dtype(dtype, [&]<class T>(T) {
    std::valarray<T> elements(values.size());  // Its bools are bytes.
    std::ranges::transform(values, begin(elements), [](double x) { return element_cast<T>(x); });
    return stream.upload<T>({begin(elements), values.size()}, shape);
  });
}

Tensor all_of(const Stream& stream, DType dtype, double value, const Shape& shape) {
  return upload_as(stream, dtype, Doubles(element_count(shape), value), shape);
}

Doubles values_of(const Stream& stream, const Tensor& tensor) {
  return visit_dtype(tensor.dtype(), [&]<class T>(T) {
    const std::vector<T> elements = stream.download<T>(tensor);
    return Doubles(elements.begin(), elements.end());
  });
}

double exactly(Activation activation, long double x) {
  using std::numbers::pi_v, std::numbers::sqrt2_v;
  if (std::isinf(x)) return x > 0 ? infinity : 0;
  if (activation == Activation::Gelu) {
    return static_cast<double>(x / 2 * std::erfc(-x / sqrt2_v<long double>));
  }
  const long double cubic = std::sqrt(8 / pi_v<long double>) * (x + 0.044715L * x * x * x);
  return static_cast<double>(x / (1 + std::exp(activation == Activation::Silu ? -x : -cubic)));
}

/// The ends of the range, every magnitude, and many where each function's tail dies out.
Doubles arguments_for(DType dtype) {
  const double largest = format_of(dtype).largest;
  Doubles values{NAN};
  for (const double value : {0.0, 6.0, 14.0, 25.0, 100.0, largest, infinity}) {
    values.insert(values.end(), {value, -value});
  }
  std::mt19937_64 random{1};
  const auto draw = [&](double bound) {
    return std::uniform_real_distribution<double>{-bound, bound}(random);
  };
  for (int i = 0; i < 1000; ++i) {
    values.push_back(std::copysign(std::exp2(draw(std::ilogb(largest) - 3)), draw(1)));
  }
  while (values.size() < argument_count) {
    for (const double bound : {3, 15, 40, 110, 760}) values.push_back(draw(bound));
  }
  values.resize(argument_count);
  return values;
}

/// The product is zero, so that the activation's argument is exactly C.
void check_activation(const Stream& stream, const Tensor& a, const Tensor& b,
                      const MatmulOptions& options) {
  const auto [epsilon, largest, negligible, allowed] = format_of(options.c.dtype());
  const Doubles arguments = values_of(stream, options.c);
  const Doubles results = values_of(stream, matmul(stream, a, b, options));
  int wrong = 0;
  for (std::size_t i = 0; i < arguments.size() && wrong < 5; ++i) {
    const double expected = exactly(options.activation, arguments[i]);
    const double size = std::abs(expected), error = std::abs(results[i] - expected);
    const double floor = size < negligible || options.c.dtype() == F16 ? negligible : 0;
    if (results[i] == expected || (std::isnan(results[i]) && std::isnan(expected)) ||
        (std::isfinite(expected) && error <= std::max(allowed * epsilon * size, floor))) {
      continue;
    }
    ++wrong;
    FAIL_CHECK(to_string(options.activation)
               << " of " << arguments[i] << " is " << results[i] << ", not " << expected
               << ": off by " << error / size / epsilon << " epsilons");
  }
  CHECK(wrong == 0);
}

DEVICE_TEST_CASE("every kernel's activations are accurate over their type's whole range",
                 "[matmul][variants][extremes]") {
  const Stream stream = device.create_stream();
  std::set<std::pair<std::string, DType>> checked;
  for (const DType input : input_types(device)) {
    if (input == I8) continue;
    for (const DType output : outputs_of(input)) {
      for (const auto [m, k] : {std::array{64U, 64U}, {1U, 64U}, {64U, 4U}}) {
        const std::uint64_t n = argument_count / m;
        const Tensor a = all_of(stream, input, 0, {m, k});
        const Tensor b = all_of(stream, input, 0, {n, k}).transposed();
        MatmulOptions options{.c = upload_as(stream, output, arguments_for(output), {m, n}),
                              .activation = Activation::Gelu,
                              .out_dtype = output};
        const MatmulSelection selection =
            explain_matmul(device, options.c.layout(), a.layout(), b.layout(), options);
        for (const MatmulVariant& variant : first_of_each_kernel(selection.candidates)) {
          if (!checked.emplace(variant.kernel, output).second) continue;
          INFO(describe(variant) << " from " << to_string(input) << " to " << to_string(output));
          options.kernel = variant.kernel;
          for (const auto activation : {Activation::Gelu, Activation::GeluTanh, Activation::Silu}) {
            options.activation = activation;
            check_activation(stream, a, b, options);
          }
        }
      }
    }
  }
  for (const MatmulKernelInfo& kernel : own_kernels(device)) {
    INFO("no shape here reaches the kernel " << kernel.name);
    if (is_wanted(kernel.name)) CHECK(checked.contains({kernel.name, F32}));
  }
}

DEVICE_TEST_CASE("NaN and infinity of each type stay what they are",
                 "[matmul][variants][extremes]") {
  const Stream stream = device.create_stream();
  for (const DType input : input_types(device)) {
    if (input == I8) continue;
    CAPTURE(to_string(input));
    const Tensor a = upload_as(stream, input, {NAN, infinity, -infinity}, {3, 1});
    const Doubles d = values_of(stream, matmul(stream, a, all_of(stream, input, 0.25, {1, 1})));
    CHECK(std::isnan(d[0]));
    if (input != E4M3) CHECK(Doubles{d[1], d[2]} == Doubles{infinity, -infinity});
  }
}

DEVICE_TEST_CASE("with alpha = 0, A, B and their scales are not read", "[matmul][extremes]") {
  const Stream stream = device.create_stream();
  for (const DType input : input_types(device)) {
    CAPTURE(to_string(input));
    const DType output = outputs_of(input).front();
    const Tensor a = all_of(stream, input, NAN, {2, 3, 40});
    const Tensor b = all_of(stream, input, infinity, {40, 5});
    MatmulOptions options{.c = all_of(stream, output, 7, {2, 3, 5})};
    if (input == E4M3) options.scale_a = options.scale_b = all_of(stream, F32, NAN, {1});

    // What is remembered of an ordinary call must not serve the next, nor the other way round.
    for (const double alpha : {1.0, 0.0, 1.0, -0.0}) {
      options.alpha = alpha;
      const Doubles d = values_of(stream, matmul(stream, a, b, options));
      if (alpha == 0) CHECK(d == Doubles(30, 7));
      if (alpha != 0 && input != I8) CHECK(std::isnan(d.front()));
    }
    options.beta = -1;
    options.bias = all_of(stream, output, 9, {5});
    const Graph graph = device.record(
        [&](const Stream& recorder) { matmul_into(recorder, options.c, a, b, options); });
    stream.replay(graph);
    CHECK(values_of(stream, options.c) == Doubles(30, 2));
    CHECK(values_of(stream, matmul(stream, a, b, {.alpha = 0})) == Doubles(30, 0));
    CHECK_THROWS_WITH(matmul(stream, a, b, {.alpha = 0, .kernel = "tield"}),
                      Catch::Matchers::ContainsSubstring("unknown kernel"));
  }
}

DEVICE_TEST_CASE("with K = 0, alpha does not matter", "[matmul][extremes]") {
  const Stream stream = device.create_stream();
  const Tensor d = matmul(stream, stream.allocate(F32, {2, 0}), stream.allocate(F32, {0, 2}),
                          {.alpha = infinity, .c = all_of(stream, F32, 7, {2, 2})});
  CHECK(values_of(stream, d) == Doubles(4, 7));
}

}  // namespace
}  // namespace cubedock::test

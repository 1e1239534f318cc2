#include "matmul/check.hpp"

#include "io/elements.hpp"
#include "matmul/tolerance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numbers>
#include <random>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t multiplication_budget = 30'000'000;

/// A tensor's elements on the host.
class HostTensor {
 public:
  HostTensor(const Stream& stream, const Tensor& tensor) {
    if (!tensor) return;
    dtype_ = tensor.dtype();
    shape_ = tensor.shape();
    bytes_.resize(tensor.element_count() * size_of(dtype_));
    stream.download_into(bytes_, tensor);
  }

  /// The position of an element, broadcast by NumPy's rules.
  [[nodiscard]] std::uint64_t position(const Shape& index) const {
    std::uint64_t position = 0;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const std::uint64_t extent = shape_[axis];
      position = position * extent + (extent == 1 ? 0 : index[index.size() - shape_.size() + axis]);
    }
    return position;
  }

  /// An absent tensor is all zeros.
  double operator[](std::uint64_t position) const {
    return bytes_.empty() ? 0 : element_at(dtype_, bytes_, position);
  }

 private:
  DType dtype_ = DType::F32;
  Shape shape_;
  std::vector<std::byte> bytes_;
};

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::None: return x;
    case Activation::Relu: return std::max(x, 0.0);
    case Activation::Gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::GeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::Silu: return x / (1 + std::exp(-x));
  }
  return x;
}

/// Relative to the sum of the magnitudes of the epilogue's terms.
double epilogue_tolerance(DType out_dtype, const MatmulOptions& options) {
  if (options.activation > Activation::Relu) return size_of(out_dtype) < 4 ? 0x1p-10 : 0x1p-17;
  if (options.alpha == 1 && detail::beta_of(options) == 0 && !options.bias) return 0;
  return out_dtype == DType::F64 ? 0x1p-50 : 0x1p-21;
}

Shape unravel(std::uint64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

}  // namespace

CheckResult check_product(const Stream& stream, const Tensor& d, const Tensor& a, const Tensor& b,
                          const MatmulOptions& options) {
  const HostTensor left(stream, a), right(stream, b), result(stream, d);
  const HostTensor c(stream, detail::beta_of(options) != 0 ? options.c : Tensor{}),
      bias(stream, options.bias);
  const std::uint64_t k = a.shape().back(), n = b.rank() > 1 ? b.shape().back() : 1;
  const std::uint64_t count = d.element_count();

  CheckResult check{.elements = std::min(count, multiplication_budget / (k + 32) + 2)};
  std::mt19937_64 random(count);
  for (std::uint64_t sample = 0; sample < check.elements; ++sample) {
    std::uint64_t position = sample;
    if (check.elements < count && sample > 0) position = sample == 1 ? count - 1 : random() % count;
    const Shape index = unravel(position, d.shape());

    // D lacks the axis that a vector operand lacks.
    Shape full = index;
    if (b.rank() == 1) full.push_back(0);
    if (a.rank() == 1) full.insert(full.end() - 1, 0);
    const std::uint64_t column = std::exchange(full.back(), 0);
    const std::uint64_t row_start = left.position(full);
    full.end()[-2] = 0;
    const std::uint64_t column_start = right.position(full) + column;

    double sum = 0, magnitude = 0;
    for (std::uint64_t step = 0; step < k; ++step) {
      const double product = left[row_start + step] * right[column_start + step * n];
      sum += options.alpha * product;
      magnitude += std::abs(options.alpha * product);
    }
    const double addend = detail::beta_of(options) * c[c.position(index)],
                 shift = bias[bias.position(index)];
    const double expected = activate(options.activation, sum + addend + shift);
    // No activation has a slope above 1.2.
    const double tolerance =
        1.2 * magnitude * accumulation_tolerance(a.dtype(), options.precision, k) +
        (std::abs(sum) + std::abs(addend) + std::abs(shift)) *
            epilogue_tolerance(d.dtype(), options);
    const double actual = result[position];
    if (!std::isfinite(sum + addend + shift)) continue;
    if (!rounds_from_within(d.dtype(), actual, expected, tolerance)) {
      throw std::runtime_error(fmt::format("the check failed: D[{}] is {:.9g}, not {:.9g}",
                                           fmt::join(index, ", "), actual, expected));
    }
    check.max_error = std::max(check.max_error, std::abs(actual - expected));
  }
  return check;
}

}  // namespace cubedock::tool

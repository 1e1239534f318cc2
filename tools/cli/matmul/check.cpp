#include "matmul/check.hpp"

#include "io/elements.hpp"
#include "operations/matmul/reference.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <random>

namespace cubedock::tool {
namespace {

using operations::matmul::Formula;
using operations::matmul::Terms;

constexpr std::uint64_t check_budget = 30'000'000;

/// An operand's elements on the host: a file's, or a copy of a tensor's. One that is absent is
/// zero.
class HostTensor {
 public:
  HostTensor() = default;

  HostTensor(const Stream& stream, const Tensor& tensor) {
    if (!tensor) return;
    copy_.resize(tensor.element_count() * size_of(tensor.dtype()));
    stream.download_into(copy_, tensor);
    data_ = copy_.data();
    load_ =
        visit_dtype(tensor.dtype(), []<class T>(T) -> ElementLoader { return load_element<T>; });
    lay_out(tensor.shape(), size_of(tensor.dtype()), false);
  }

  /// The array must outlive it.
  explicit HostTensor(const NpyArray& array, bool is_transposed = false)
      : data_(array.data.data()), load_(array.loader()) {
    lay_out(array.shape, array.element_size(), array.fortran_order);
    if (is_transposed) std::swap(strides_.end()[-1], strides_.end()[-2]);
  }

  HostTensor(const HostTensor&) = delete;

  [[nodiscard]] std::size_t rank() const { return strides_.size(); }
  /// In bytes, along the axis that is so far from the end.
  [[nodiscard]] std::uint64_t stride(std::size_t back) const { return strides_[rank() - back]; }

  /// Of an element, broadcast by NumPy's rules.
  [[nodiscard]] std::uint64_t offset(const Shape& index) const {
    return std::inner_product(strides_.rbegin(), strides_.rend(), index.rbegin(), std::uint64_t{0});
  }

  double operator[](std::uint64_t offset) const {
    return data_ == nullptr ? 0 : static_cast<double>(load_(data_ + offset));
  }

 private:
  void lay_out(const Shape& shape, std::uint64_t stride, bool is_first_axis_fastest) {
    strides_.resize(shape.size());
    for (std::size_t step = 0; step < shape.size(); ++step) {
      const std::size_t axis = is_first_axis_fastest ? step : shape.size() - 1 - step;
      strides_[axis] = shape[axis] == 1 ? 0 : stride;
      stride *= shape[axis];
    }
  }

  std::vector<std::byte> copy_;
  const std::byte* data_ = nullptr;
  ElementLoader load_ = nullptr;
  Strides strides_;
};

struct HostOperands {
  HostTensor a, b, c, bias;

  [[nodiscard]] Terms terms_at(const Shape& index, std::uint64_t k,
                               const MatmulOptions& options) const {
    // D lacks the axis that a vector operand lacks.
    Shape in_a = index;
    if (b.rank() == 1) in_a.push_back(0);
    if (a.rank() == 1) in_a.insert(in_a.end() - 1, 0);
    Shape in_b = in_a;
    in_a.back() = in_b.end()[-2] = 0;
    const std::uint64_t row = a.offset(in_a), column = b.offset(in_b);
    const std::uint64_t along = a.stride(1), down = b.stride(b.rank() == 1 ? 1 : 2);

    Terms terms{.factor = options.alpha, .bias = bias[bias.offset(index)]};
    if (const double beta = detail::beta_of(options); beta != 0) {
      terms.addend = beta * c[c.offset(index)];
    }
    for (std::uint64_t step = 0; step < k && options.alpha != 0; ++step) {
      terms.sum.add(a[row + step * along] * b[column + step * down]);
    }
    return terms;
  }
};

Shape unravel(std::uint64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

}  // namespace

CheckResult check_product(const Stream& stream, const Tensor& d, const Tensor& a, const Tensor& b,
                          const MatmulOptions& options, const MatmulFiles& files) {
  const auto optional = [](const std::optional<NpyArray>& array) {
    return array ? HostTensor{*array} : HostTensor{};
  };
  const HostOperands given{HostTensor{files.a, files.transpose_a},
                           HostTensor{files.b, files.transpose_b}, optional(files.c),
                           optional(files.bias)};
  const HostOperands rounded{{stream, a}, {stream, b}, {stream, options.c}, {stream, options.bias}};
  const HostTensor result{stream, d};
  const std::uint64_t k = a.shape().back();
  const std::uint64_t count = d.element_count();
  const Formula formula{a.dtype(), d.dtype(), options.precision, options.activation, k};

  CheckResult check{.elements = std::min(count, check_budget / (k + 32) + 2)};
  std::mt19937_64 random(count);
  for (std::uint64_t sample = 0; sample < check.elements; ++sample) {
    std::uint64_t position = sample;
    if (check.elements < count && sample > 0) position = sample == 1 ? count - 1 : random() % count;
    const Shape index = unravel(position, d.shape());

    const Terms terms = rounded.terms_at(index, k, options);
    if (!std::isfinite(terms.total())) continue;
    const detail::Expected expected = formula.expect(terms);
    const double actual = result[result.offset(index)];
    if (!expected.accepts(d.dtype(), actual)) {
      throw std::runtime_error(fmt::format("the check failed: D[{}] is {:.9g}, not {:.9g}",
                                           fmt::join(index, ", "), actual, expected.value));
    }
    const double ideal = formula.expect(given.terms_at(index, k, options)).value;
    check.max_error = std::max(check.max_error, std::abs(actual - ideal));
  }
  return check;
}

}  // namespace cubedock::tool

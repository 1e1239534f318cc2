#include "matmul/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <random>

namespace cubedock::conform {
namespace {

// Not NaN, so that it shows when a kernel carries an input's padding into D's.
constexpr std::byte guard_byte{0xa5};
constexpr std::uint64_t listed_faults = 6;

double draw(std::mt19937_64& random, Values values, DType dtype) {
  const double unit = static_cast<double>(random() >> 11) * 0x1p-53;
  switch (values) {
    case Values::Integers: return static_cast<int>(unit * 7) - 3;
    case Values::Positive: return static_cast<int>(unit * 4);
    case Values::Ones: return 1;
    case Values::Reals: break;
  }
  return dtype == DType::I8 || dtype == DType::I32 ? static_cast<int>(unit * 256) - 128
                                                   : unit * 2 - 1;
}

double activate(Activation activation, double x) {
  using std::numbers::pi;
  switch (activation) {
    case Activation::None: return x;
    case Activation::Relu: return std::max(x, 0.0);
    case Activation::Gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::GeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x)));
    case Activation::Silu: break;
  }
  return x / (1 + std::exp(-x));
}

// The relative error of rounding to nearest.
double roundoff(DType dtype) {
  switch (dtype) {
    case DType::F16: return 0x1p-11;
    case DType::BF16: return 0x1p-8;
    case DType::F32: return 0x1p-24;
    default: return 0x1p-53;
  }
}

// The error allowed in a sum, relative to the product of the row's and the column's lengths.
double sum_error(const Problem& problem) {
  if (problem.precision == Precision::Tf32) return 0x1p-9;
  // Matrix units for 8-bit floats keep about 14 bits of each short run of products.
  if (problem.dtype == DType::E4M3) return 0x1p-12;
  // Those for wider floats truncate, so their error grows faster than that of rounding would.
  return 32 * roundoff(accumulator_of(problem.dtype)) *
         std::max(1.0, std::sqrt(static_cast<double>(problem.k)) / 64);
}

// The error allowed in a smooth activation, relative to its argument.
double activation_error(DType output) { return std::min(64 * roundoff(output), 0x1p-11); }

bool is_exact(const Problem& problem) {
  return problem.dtype == DType::I8 ||
         (problem.values != Values::Reals && problem.activation <= Activation::Relu);
}

// d += a × b for dense matrices, in panels of b that stay in the cache.
void add_product(double* __restrict d, const double* a, const double* b, const Problem& problem) {
  constexpr std::uint64_t panel = 128;
  const std::uint64_t m = problem.m, n = problem.n, k = problem.k;
  for (std::uint64_t first = 0; first < n; first += panel) {
    const std::uint64_t last = std::min(first + panel, n);
    for (std::uint64_t top = 0; top < k; top += panel) {
      for (std::uint64_t i = 0; i < m; ++i) {
        for (std::uint64_t l = top; l < std::min(top + panel, k); ++l) {
          const double factor = a[i * k + l];
          for (std::uint64_t j = first; j < last; ++j) d[i * n + j] += factor * b[l * n + j];
        }
      }
    }
  }
}

// The product of the lengths of a's row and b's column, which bounds every partial sum.
void bound_sums(double* bounds, const double* a, const double* b, const Problem& problem) {
  const std::uint64_t m = problem.m, n = problem.n, k = problem.k;
  std::vector<double> rows(m), columns(n);
  for (std::uint64_t i = 0; i < m * k; ++i) rows[i / k] += a[i] * a[i];
  for (std::uint64_t i = 0; i < k * n; ++i) columns[i % n] += b[i] * b[i];
  for (std::uint64_t i = 0; i < m * n; ++i) bounds[i] = std::sqrt(rows[i / n] * columns[i % n]);
}

std::string find_stray_writes(HostTensor output) {
  output.paint(guard_byte);
  const auto stray = [](std::byte byte) { return byte != guard_byte; };
  const auto first = std::ranges::find_if(output.bytes, stray);
  if (first == output.bytes.end()) return {};
  return fmt::format("\n  {} guard bytes were written, the first at byte {} from D's start",
                     std::ranges::count_if(output.bytes, stray),
                     first - output.bytes.begin() - static_cast<long>(output.layout.offset));
}

}  // namespace

Operands::Operands(const Problem& problem) {
  std::mt19937_64 random{problem.m * 1'000'003 + problem.n * 1009 + problem.k};
  const auto fill = [&](HostTensor& tensor, const auto& next) {
    std::vector<double> values(element_count(tensor.layout.shape));
    std::ranges::generate(values, next);
    tensor.store(values);
  };
  const auto input = [&](DType dtype, const Shape& shape, const Storage& storage, auto next) {
    HostTensor tensor = HostTensor::filled(lay_out(dtype, shape, storage), nan_byte);
    fill(tensor, next);
    return tensor;
  };
  const auto optional = [&](DType dtype, Extent extent, const Storage& storage, auto next) {
    return extent == Extent::Absent ? HostTensor{}
                                    : input(dtype, problem.shape(extent), storage, next);
  };
  const auto value = [&] { return draw(random, problem.values, problem.dtype); };
  const auto addend = [&] {
    return problem.beta != 0 ? value() : random() % 2 == 0 ? double{NAN} : double{INFINITY};
  };
  const auto scale = [&] { return 0.5 + 0.5 * draw(random, Values::Positive, DType::F32); };

  a = input(problem.dtype, problem.a_shape(), problem.a, value);
  b = input(problem.dtype, problem.b_shape(), problem.b, value);
  c = optional(problem.output(), problem.c, problem.addends, addend);
  bias = optional(problem.output(), problem.bias, problem.addends, value);
  scale_a = optional(DType::F32, problem.scale_a, dense, scale);
  scale_b = optional(DType::F32, problem.scale_b, dense, scale);
  d = HostTensor::filled(lay_out(problem.output(), problem.shape(), problem.d), guard_byte);
  d.paint(nan_byte);
  if (problem.c_is_d) fill(d, addend);
}

Reference::Reference(const Problem& problem, const Operands& operands) : accepted_(operands.d) {
  multiply(problem, operands);
  apply_epilogue(problem, operands);
  accepted_.store(expected_);
  if (tolerance_.empty()) expected_ = accepted_.load(problem.shape());
}

void Reference::multiply(const Problem& problem, const Operands& operands) {
  const std::uint64_t m = problem.m, n = problem.n, k = problem.k;
  Problem spread = problem;
  spread.a_batch = problem.shape();
  spread.a_batch.resize(spread.a_batch.size() - 2);
  spread.b_batch = spread.a_batch;
  const std::vector<double> a = operands.a.load(spread.a_shape());
  const std::vector<double> b = operands.b.load(spread.b_shape());

  expected_.resize(element_count(problem.shape()));
  if (!is_exact(problem)) tolerance_.resize(expected_.size());
  for (std::uint64_t i = 0; i < element_count(spread.a_batch); ++i) {
    const double* left = a.data() + i * m * k;
    const double* right = b.data() + i * k * n;
    add_product(expected_.data() + i * m * n, left, right, problem);
    if (!tolerance_.empty()) bound_sums(tolerance_.data() + i * m * n, left, right, problem);
  }
}

void Reference::apply_epilogue(const Problem& problem, const Operands& operands) {
  const auto load = [&](const HostTensor& tensor) {
    return tensor.bytes.empty() ? std::vector<double>{} : tensor.load(problem.shape());
  };
  const auto at = [](const std::vector<double>& values, std::size_t i, double absent) {
    return values.empty() ? absent : values[i];
  };
  const std::vector<double> c = load(problem.c_is_d ? operands.d : operands.c);
  const std::vector<double> bias = load(operands.bias);
  const std::vector<double> scale_a = load(operands.scale_a), scale_b = load(operands.scale_b);
  const DType output = problem.output();
  const double of_sum = sum_error(problem), of_addend = 4 * roundoff(accumulator_of(problem.dtype));
  const double of_activation = problem.activation > Activation::Relu ? activation_error(output) : 0;

  for (std::size_t i = 0; i < expected_.size(); ++i) {
    const double factor = problem.alpha * at(scale_a, i, 1) * at(scale_b, i, 1);
    const double scaled_c = problem.beta == 0 ? 0 : problem.beta * c[i];
    double x = factor * expected_[i] + scaled_c + at(bias, i, 0);
    if (output == DType::I32) x = static_cast<std::int32_t>(static_cast<std::int64_t>(x));
    expected_[i] = activate(problem.activation, x);
    if (tolerance_.empty()) continue;

    // No activation is steeper than 1.2, and f16 loses its last bit to underflow at 2^-24.
    const double before = of_sum * std::abs(factor) * tolerance_[i] +
                          of_addend * (std::abs(scaled_c) + std::abs(at(bias, i, 0)));
    tolerance_[i] = 1.2 * before + of_activation * std::max(std::abs(x), 0.25) +
                    roundoff(output) * std::abs(expected_[i]) +
                    (output == DType::F16 ? 0x1p-24 : 0);
  }
}

std::string Reference::find_faults(const HostTensor& output) {
  if (std::memcmp(output.bytes.data(), accepted_.bytes.data(), output.bytes.size()) == 0) return {};
  std::string faults = find_wrong_elements(output) + find_stray_writes(output);
  if (faults.empty()) accepted_ = output;
  return faults;
}

std::string Reference::find_wrong_elements(const HostTensor& output) const {
  const Shape& shape = output.layout.shape;
  const std::uint64_t m = shape[shape.size() - 2], n = shape.back();
  const std::vector<double> actual = output.load(shape);
  std::string listed;
  std::uint64_t count = 0, nans = 0;
  std::uint64_t top = m, bottom = 0, left = n, right = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double allowed = tolerance_.empty() ? 0 : tolerance_[i];
    if (actual[i] == expected_[i] || std::abs(actual[i] - expected_[i]) <= allowed) continue;
    const std::uint64_t row = i / n % m, column = i % n;
    top = std::min(top, row), bottom = std::max(bottom, row);
    left = std::min(left, column), right = std::max(right, column);
    nans += std::isnan(actual[i]) ? 1 : 0;
    if (count++ >= listed_faults) continue;
    listed += fmt::format("\n  D[{}][{}, {}] is {:.9g}, not {:.9g} (within {:.2g})", i / n / m, row,
                          column, actual[i], expected_[i], allowed);
  }
  if (count == 0) return {};
  return fmt::format("\n  {} of {} elements are wrong ({} NaN), in rows {}..{}, columns {}..{}{}",
                     count, actual.size(), nans, top, bottom, left, right, listed);
}

}  // namespace cubedock::conform

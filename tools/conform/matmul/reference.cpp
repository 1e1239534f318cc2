#include "matmul/reference.hpp"

#include "operations/matmul/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace cubedock::conform {
namespace {

using operations::matmul::Formula;
using operations::matmul::Sum;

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

bool is_exact(const Problem& problem) {
  return problem.dtype == DType::I8 ||
         (problem.values != Values::Reals && problem.activation <= Activation::Relu);
}

void add(double& sum, double product) { sum += product; }
void add(Sum& sum, double product) { sum.add(product); }

// d += a × b for dense matrices, in panels of b that stay in the cache.
template <class Total>
void add_product(Total* __restrict d, const double* a, const double* b, const Problem& problem) {
  constexpr std::uint64_t panel = 128;
  const std::uint64_t m = problem.m, n = problem.n, k = problem.k;
  for (std::uint64_t first = 0; first < n; first += panel) {
    const std::uint64_t last = std::min(first + panel, n);
    for (std::uint64_t top = 0; top < k; top += panel) {
      for (std::uint64_t i = 0; i < m; ++i) {
        for (std::uint64_t l = top; l < std::min(top + panel, k); ++l) {
          const double factor = a[i * k + l];
          for (std::uint64_t j = first; j < last; ++j) add(d[i * n + j], factor * b[l * n + j]);
        }
      }
    }
  }
}

// A plain double does for a sum that must be exact, and is several times quicker.
template <class Total>
std::vector<Total> multiply(const Problem& problem, const Operands& operands) {
  const std::uint64_t m = problem.m, n = problem.n, k = problem.k;
  Problem spread = problem;
  spread.a_batch = problem.shape();
  spread.a_batch.resize(spread.a_batch.size() - 2);
  spread.b_batch = spread.a_batch;
  const std::vector<double> a = operands.a.load(spread.a_shape());
  const std::vector<double> b = operands.b.load(spread.b_shape());

  std::vector<Total> sums(element_count(problem.shape()));
  for (std::uint64_t i = 0; i < element_count(spread.a_batch); ++i) {
    add_product(sums.data() + i * m * n, a.data() + i * m * k, b.data() + i * k * n, problem);
  }
  return sums;
}

template <class Total>
std::vector<detail::Expected> expect(const Problem& problem, const Operands& operands) {
  const auto load = [&](const HostTensor& tensor) {
    return tensor.bytes.empty() ? std::vector<double>{} : tensor.load(problem.shape());
  };
  const auto at = [](const std::vector<double>& values, std::size_t i, double absent) {
    return values.empty() ? absent : values[i];
  };
  const std::vector<Total> sums = multiply<Total>(problem, operands);
  const std::vector<double> c = load(problem.c_is_d ? operands.d : operands.c);
  const std::vector<double> bias = load(operands.bias);
  const std::vector<double> scale_a = load(operands.scale_a), scale_b = load(operands.scale_b);
  const Formula formula{problem.dtype, problem.output(), problem.precision, problem.activation,
                        problem.k};

  std::vector<detail::Expected> expected(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    expected[i] = formula.expect({.sum = Sum{sums[i]},
                                  .factor = problem.alpha * at(scale_a, i, 1) * at(scale_b, i, 1),
                                  .addend = problem.beta == 0 ? 0 : problem.beta * c[i],
                                  .bias = at(bias, i, 0)});
    if (std::is_same_v<Total, double>) expected[i].tolerance = 0;
  }
  return expected;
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

Reference::Reference(const Problem& problem, const Operands& operands)
    : expected_(is_exact(problem) ? expect<double>(problem, operands)
                                  : expect<Sum>(problem, operands)),
      accepted_(operands.d) {
  std::vector<double> values(expected_.size());
  std::ranges::transform(expected_, values.begin(), &detail::Expected::value);
  accepted_.store(values);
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
    if (expected_[i].accepts(output.layout.dtype, actual[i])) continue;
    const std::uint64_t row = i / n % m, column = i % n;
    top = std::min(top, row), bottom = std::max(bottom, row);
    left = std::min(left, column), right = std::max(right, column);
    nans += std::isnan(actual[i]) ? 1 : 0;
    if (count++ >= listed_faults) continue;
    listed += fmt::format("\n  D[{}][{}, {}] is {:.9g}, not {:.9g} (within {:.2g})", i / n / m, row,
                          column, actual[i], expected_[i].value, expected_[i].tolerance);
  }
  if (count == 0) return {};
  return fmt::format("\n  {} of {} elements are wrong ({} NaN), in rows {}..{}, columns {}..{}{}",
                     count, actual.size(), nans, top, bottom, left, right, listed);
}

}  // namespace cubedock::conform

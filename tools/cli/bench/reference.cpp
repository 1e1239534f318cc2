#include "bench/reference.hpp"

#include "io/elements.hpp"
#include "operations/matmul/reference.hpp"

#include <fmt/format.h>

#include <cmath>
#include <random>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t multiplication_budget = 2'000'000;

/// Walks along k in one operand, which is a window on the repeated pattern.
class Cursor {
 public:
  Cursor(const Pattern& pattern, const TensorLayout& layout, std::uint64_t batch,
         std::size_t outer_axis, std::uint64_t outer_index)
      : values_(pattern.values),
        position_((layout.offset / size_of(layout.dtype) + batch * layout.strides[0] +
                   outer_index * layout.strides[outer_axis]) %
                  values_.size()),
        step_(layout.strides[3 - outer_axis] % values_.size()) {}

  double next() {
    const double value = values_[position_];
    position_ += step_;
    if (position_ >= values_.size()) position_ -= values_.size();
    return value;
  }

 private:
  std::span<const double> values_;
  std::uint64_t position_;
  std::uint64_t step_;
};

}  // namespace

Reference::Reference(const Workload& workload, const Pattern& pattern)
    : problem_(workload.problem) {
  const auto [batch, m, n, k] = std::array{problem_.batch, problem_.m, problem_.n, problem_.k};
  const OperandLayouts layouts = layouts_of(problem_, workload.sets.front());
  const operations::matmul::Formula formula{problem_.dtype, problem_.out_dtype, problem_.precision,
                                            Activation::None, k};
  const auto side = static_cast<std::size_t>(
      std::clamp(std::sqrt(static_cast<double>(multiplication_budget) / k), 5.0, 24.0));

  std::mt19937_64 random(k);
  rows_ = {{0, 0}, {0, m - 1}, {batch - 1, 0}, {batch - 1, m - 1}};
  while (rows_.size() < side) rows_.push_back({random() % batch, random() % m});
  for (Row& row : rows_) {
    std::vector<std::uint64_t> columns{0, n - 1};
    while (columns.size() < side) columns.push_back(random() % n);
    for (const std::uint64_t column : columns) {
      Cursor a(pattern, layouts.a, row.batch, 1, row.index);
      Cursor b(pattern, layouts.b, row.batch, 2, column);
      operations::matmul::Terms terms;
      for (std::uint64_t step = 0; step < k; ++step) terms.sum.add(a.next() * b.next());
      row.elements.push_back({column, formula.expect(terms)});
    }
  }
}

CheckVerdict Reference::check(DType dtype, const Reader& read) const {
  std::vector<std::byte> bytes(problem_.n * size_of(dtype));
  double squared_errors = 0, squared_values = 0;
  for (const Row& row : rows_) {
    read(bytes, (row.batch * problem_.m + row.index) * bytes.size());
    for (std::uint64_t column = 0; column < problem_.n; ++column) {
      if (!std::isnan(element_at(dtype, bytes, column))) continue;
      return {fmt::format("D[{}, {}, {}] is NaN or was not written", row.batch, row.index, column)};
    }
    for (const auto& [column, expected] : row.elements) {
      const double value = expected.value;
      const double actual = element_at(dtype, bytes, column);
      if (!expected.accepts(dtype, actual)) {
        return {fmt::format("D[{}, {}, {}] is {:.9g}, not {:.9g}", row.batch, row.index, column,
                            actual, value)};
      }
      squared_errors += (actual - value) * (actual - value);
      squared_values += value * value;
    }
  }
  return {.relative_error = squared_values > 0 ? std::sqrt(squared_errors / squared_values) : 0};
}

}  // namespace cubedock::tool

#include "matmul/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cubedock::detail {
namespace {

bool is_by_columns(const cubedock_matrix& matrix) {
  return matrix.row_stride == 1 && matrix.column_stride > 1;
}

MatmulLayout layout_of(const cubedock_matmul_problem& problem) {
  return static_cast<MatmulLayout>((is_by_columns(problem.a) ? 2 : 0) +
                                   (is_by_columns(problem.b) ? 1 : 0));
}

/// The largest power of two that divides the address and every stride but the unit one, in bytes.
std::uint64_t alignment_of(const cubedock_matrix& matrix, std::uint32_t dtype) {
  std::uint64_t strides = matrix.batch_stride;
  if (matrix.column_stride != 1) strides |= matrix.column_stride;
  if (matrix.row_stride != 1 || matrix.column_stride == 1) strides |= matrix.row_stride;
  const std::uint64_t bits = matrix.alignment | strides * size_of(DType{dtype});
  return bits & (~bits + 1);
}

std::array<std::uint64_t, 3> alignments_of(const cubedock_matmul_problem& problem) {
  return {alignment_of(problem.a, problem.input_dtype),
          alignment_of(problem.b, problem.input_dtype),
          alignment_of(problem.d, problem.output_dtype)};
}

bool matches(const MatmulCondition& rule, const MatmulCondition& problem) {
  const auto meets = [&](auto field) { return !(rule.*field) || rule.*field == problem.*field; };
  const auto lies_in = [&](auto field) { return (rule.*field).contains((problem.*field).min); };
  using When = MatmulCondition;
  return meets(&When::backend) && meets(&When::dtype) && meets(&When::out_dtype) &&
         meets(&When::precision) && meets(&When::layout) && lies_in(&When::batch) &&
         lies_in(&When::m) && lies_in(&When::n) && lies_in(&When::k) && lies_in(&When::alignment) &&
         (!rule.device || problem.device->find(*rule.device) != std::string::npos);
}

}  // namespace

MatmulCondition condition_of(const Driver& driver, const cubedock_matmul_problem& problem) {
  const auto exactly = [](std::uint64_t value) { return Range{value, value}; };
  return {.backend = driver.backend_name,
          .device = driver.info.name,
          .dtype = DType{problem.input_dtype},
          .out_dtype = DType{problem.output_dtype},
          .precision = Precision{problem.precision},
          .layout = layout_of(problem),
          .batch = exactly(problem.batch),
          .m = exactly(problem.m),
          .n = exactly(problem.n),
          .k = exactly(problem.k),
          .alignment = exactly(std::ranges::min(alignments_of(problem)))};
}

const MatmulRule* find_rule(const std::vector<MatmulRule>& rules, const Driver& driver,
                            const cubedock_matmul_problem& problem) {
  const MatmulCondition condition = condition_of(driver, problem);
  const auto rule = std::ranges::find_if(
      rules, [&](const MatmulRule& candidate) { return matches(candidate.when, condition); });
  return rule != rules.end() ? &*rule : nullptr;
}

std::string describe(const cubedock_matmul_problem& problem) {
  return fmt::format("{} to {}, batch {}, m {}, n {}, k {}, {}, alignment {}",
                     to_string(DType{problem.input_dtype}), to_string(DType{problem.output_dtype}),
                     problem.batch, problem.m, problem.n, problem.k, to_string(layout_of(problem)),
                     std::ranges::min(alignments_of(problem)));
}

std::string tuning_key(const cubedock_matmul_problem& problem) {
  const auto [a, b, d] = alignments_of(problem);
  return fmt::format("{} {} {} {} {}x{}x{}x{} aligned {}-{}-{}{}",
                     to_string(DType{problem.input_dtype}), to_string(DType{problem.output_dtype}),
                     to_string(Precision{problem.precision}), to_string(layout_of(problem)),
                     problem.batch, problem.m, problem.n, problem.k, a, b, d,
                     problem.c.alignment != 0 ? " with c" : "");
}

}  // namespace cubedock::detail

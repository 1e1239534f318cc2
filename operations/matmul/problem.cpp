#include "operations/matmul/problem.hpp"

#include "operations/matmul/lowering.hpp"
#include "operations/matmul/portable.hpp"
#include "operations/matmul/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cubedock::operations::matmul {
namespace {

bool is_by_columns(const cubedock_matrix& matrix) {
  return matrix.row_stride == 1 && matrix.column_stride > 1;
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

Facts facts_of(const cubedock_matmul_problem& problem) {
  Facts facts{matmul::operation().info};
  facts.set("dtype", problem.input_dtype)
      .set("out_dtype", problem.output_dtype)
      .set("precision", problem.precision)
      .set("layout", (is_by_columns(problem.a) ? 2U : 0U) + (is_by_columns(problem.b) ? 1U : 0U))
      .set("batch", problem.batch)
      .set("m", problem.m)
      .set("n", problem.n)
      .set("k", problem.k)
      .set("alignment", std::ranges::min(alignments_of(problem)));
  return facts;
}

std::vector<std::optional<View>> batched_layouts(const Call& call,
                                                 const cubedock_matmul_problem& problem) {
  std::vector<std::optional<View>> layouts(operand_count);
  for (std::size_t operand = 0; operand < operand_count; ++operand) {
    if (call.operands[operand] == nullptr) continue;
    const cubedock_matrix& matrix = problem.*matrix_of[operand];
    layouts[operand] =
        View{.offset = matrix.alignment,
             .dtype = call.operands[operand]->dtype,
             .rank = 3,
             .shape = {problem.batch, operand == B ? problem.k : problem.m,
                       operand == A ? problem.k : problem.n},
             .strides = {matrix.batch_stride, matrix.row_stride, matrix.column_stride}};
  }
  return layouts;
}

}  // namespace

Product::Product(const Call& call, const cubedock_matmul_problem& problem)
    : Problem(call, facts_of(PluginProblem{problem}.abi), batched_layouts(call, problem)),
      for_plugin_(problem) {}

std::vector<PortableVariant> Product::portable_variants(const Driver& driver) const {
  return list_portable_variants(driver, *this, for_plugin_);
}

std::vector<KernelVariant> Product::variants(const DeviceContext& device,
                                             const KernelRequest& request) const {
  return plugin_variants(device.driver, for_plugin_, request, facts.describe());
}

std::unique_ptr<Plan> Product::create_plan(const DeviceContext& device,
                                           const KernelVariant& variant) const {
  return create_plugin_plan(device.driver, for_plugin_, variant);
}

Expected Product::expect(std::size_t, const Extents& index, const InputReader& input) const {
  const cubedock_matmul_problem& problem = for_plugin_.abi;
  const std::uint64_t batch = index[0], row = index[1], column = index[2];
  const auto value_or = [&](Operand operand, double absent) {
    return layouts[operand] ? input(operand, index) : absent;
  };
  Terms terms{.factor = value_or(ScaleA, 1) * value_or(ScaleB, 1),
              .addend = value_or(C, 0),
              .bias = value_or(Bias, 0)};
  for (std::uint64_t step = 0; step < problem.k; ++step) {
    terms.sum.add(input(A, {batch, row, step}) * input(B, {batch, step, column}));
  }
  const Formula formula{DType{problem.input_dtype}, DType{problem.output_dtype},
                        Precision{problem.precision}, Activation{problem.activation}, problem.k};
  return formula.expect(terms);
}

std::vector<Scalar> Product::trial_scalars() const { return {1.0, layouts[C] ? 1.0 : 0.0}; }

/// Whole numbers from -8 to 8, or eighths of them: exact in every type, as are sums of products.
double Product::trial_value(std::size_t, double drawn) const {
  const double whole = std::floor(17 * drawn) - 8;
  return DType{for_plugin_.abi.input_dtype} == DType::I8 ? whole : whole / 8;
}

std::string Product::tuning_note() const {
  const auto [a, b, d] = alignments_of(for_plugin_.abi);
  return fmt::format("aligned {}-{}-{}{}", a, b, d, layouts[C] ? " with c" : "");
}

}  // namespace cubedock::operations::matmul

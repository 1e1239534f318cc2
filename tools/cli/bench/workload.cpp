#include "bench/workload.hpp"

#include "io/elements.hpp"

#include <cubedock/layout_policy.hpp>

#include <algorithm>
#include <random>

namespace cubedock::tool {
namespace {

constexpr std::size_t pattern_length = 1'000'003;
constexpr std::uint64_t operand_alignment = 512;
constexpr std::uint64_t cache_multiple = 4;
constexpr std::uint64_t assumed_cache_size = std::uint64_t{64} << 20;
constexpr std::uint64_t max_sets = 512;

TensorLayout matrix_layout(DType dtype, const Shape& shape, bool transposed, std::uint64_t offset) {
  const std::uint64_t rows = shape[1], columns = shape[2];
  return {dtype, shape,
          transposed ? Strides{rows * columns, 1, rows} : Strides{rows * columns, columns, 1},
          offset};
}

}  // namespace

Problem problem_of(const Facts& facts) {
  const std::string letters = facts.text("layout");
  return {.batch = facts.number("batch"),
          .m = facts.number("m"),
          .n = facts.number("n"),
          .k = facts.number("k"),
          .transpose_a = letters[0] == 'T',
          .transpose_b = letters[1] == 'T',
          .dtype = facts.as<DType>("dtype"),
          .out_dtype = facts.as<DType>("out_dtype"),
          .precision = facts.as<Precision>("precision")};
}

MatmulLayout layout_of(const Problem& problem) {
  if (problem.transpose_a) return problem.transpose_b ? MatmulLayout::TT : MatmulLayout::TN;
  return problem.transpose_b ? MatmulLayout::NT : MatmulLayout::NN;
}

MatmulOptions options_for(const Problem& problem, const KernelRequest& request) {
  return {.out_dtype = problem.out_dtype,
          .precision = problem.precision,
          .kernel = request.kernel,
          .params = request.params};
}

Pattern::Pattern(DType type, std::vector<double> numbers)
    : dtype(type),
      values(std::move(numbers)),
      bytes(make_elements(dtype, values.size(), [this](std::size_t i) { return values[i]; })) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = element_at(dtype, bytes, i);
}

Pattern Pattern::random(DType dtype) {
  std::mt19937_64 generator(pattern_length);
  const double limit = dtype == DType::I8 || dtype == DType::I32 ? 128 : 1;
  std::uniform_real_distribution<double> distribution(-limit, limit);
  std::vector<double> numbers(pattern_length);
  for (double& number : numbers) number = distribution(generator);
  return {dtype, std::move(numbers)};
}

Workload make_workload(const Problem& problem, const Pattern& pattern, const DeviceInfo& device) {
  const auto [a, b, d] = layouts_of(problem);
  const ContiguousMemoryLayoutPolicy dense(operand_alignment);
  const MemoryPlan inputs = dense.plan({{a.dtype, a.shape}, {b.dtype, b.shape}});
  const MemoryPlan outputs = dense.plan({{d.dtype, d.shape}});

  const std::uint64_t cache_size = device.cache_size != 0 ? device.cache_size : assumed_cache_size;
  const std::uint64_t count =
      std::min((cache_multiple * cache_size + inputs.size - 1) / inputs.size, max_sets);

  Workload workload{.problem = problem,
                    .pattern = pattern.bytes,
                    .inputs_size = std::max(count * inputs.size, pattern.bytes.size()),
                    .outputs_size = outputs.size};
  for (std::uint64_t set = 0; set < count; ++set) {
    workload.sets.push_back(
        {.a = set * inputs.size, .b = set * inputs.size + inputs.layouts[1].offset});
  }
  return workload;
}

OperandLayouts layouts_of(const Problem& p, const OperandSet& set) {
  return {.a = matrix_layout(p.dtype, {p.batch, p.m, p.k}, p.transpose_a, set.a),
          .b = matrix_layout(p.dtype, {p.batch, p.k, p.n}, p.transpose_b, set.b),
          .d = matrix_layout(p.out_dtype, {p.batch, p.m, p.n}, false, set.d)};
}

}  // namespace cubedock::tool

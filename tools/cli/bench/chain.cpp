#include "bench/chain.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t max_elements = std::uint64_t{1} << 22;

/// The elements of one matrix, and the padding that aligns the next.
std::uint64_t slot_length(const Problem& problem) {
  if (problem.n != problem.k || problem.batch != 1 || problem.transpose_a ||
      problem.out_dtype != problem.dtype ||
      std::max(problem.m, problem.n) > max_elements / problem.n) {
    throw Error(ErrorCode::Unsupported,
                "a chain needs n = k, a batch of 1, the layout NN or NT, an output of the input's "
                "type and matrices of at most 2^22 elements");
  }
  return (std::max(problem.m, problem.n) * problem.n + 511) / 512 * 512;
}

/// A, then a power of the B that negates each column and moves it on by one.
Pattern operands(const Problem& problem, std::uint64_t power, const Pattern& random) {
  const std::uint64_t slot = slot_length(problem), n = problem.n;
  std::vector<double> values(2 * slot);
  for (std::size_t i = 0; i < slot; ++i) values[i] = random.values[i % random.values.size()];
  for (std::uint64_t row = 0; row < n; ++row) {
    const std::uint64_t column = (row + power) % n;
    values[slot + (problem.transpose_b ? column * n + row : row * n + column)] =
        power % 2 == 0 ? 1 : -1;
  }
  return {problem.dtype, values};
}

}  // namespace

Chain::Chain(const Problem& problem, std::uint64_t length, const Pattern& random)
    : inputs(operands(problem, 1, random)), collapsed(operands(problem, length, random)) {
  const std::uint64_t slot = inputs.bytes.size() / 2;
  workload = {.problem = problem,
              .pattern = inputs.bytes,
              .chained = true,
              .inputs_size = 2 * slot,
              .outputs_size = 2 * slot};
  // The results alternate between two slots, and end in the first.
  std::uint64_t a = 0;
  for (std::uint64_t link = 0; link < length; ++link) {
    const std::uint64_t d = (length - 1 - link) % 2 * slot;
    workload.sets.push_back({.a = std::exchange(a, d), .b = slot, .d = d, .a_is_output = link > 0});
  }
}

}  // namespace cubedock::tool

// A quantised product as its kernels see it, and what their plans and estimates share.
#pragma once

#include "cuda_hip/stream.hpp"
#include "kernels/quantized/arguments.hpp"

#include <cubedock/sdk/operation.hpp>

#include <cmath>

namespace cubedock::gpu::quantized {

/// The bytes from its first element to the end of its last.
[[nodiscard]] std::uint64_t span_of(const sdk::Operand& operand);

/// With no addresses and no tiles. It refuses what none of the kernels takes.
[[nodiscard]] Product product_of(const sdk::OperationProblem& problem);

/// How a product's lines are cut into tiles.
class Tiling {
 public:
  /// Lines with experts that are not sorted each have a tile.
  Tiling(const Product& whole, bool has_experts, unsigned tile_lines, bool sorts);

  /// The product of one run, with the tiles at the start of the scratch memory. Where the lines are
  /// sorted, this launches the kernel that does so.
  [[nodiscard]] Product start(Stream& stream, const sdk::OperationArguments& arguments) const;

  Product product;
  bool is_sorted;
  std::uint64_t scratch_size = 0;
  std::uint64_t positions = 0;  ///< The lines, and the gaps that align each tile.
  /// What is to be expected of experts that are drawn evenly.
  double expected_tiles = 0, expected_matrices = 0;
  double sorting_seconds = 0;

 private:
  std::uint64_t order_offset_ = 0;
};

[[nodiscard]] inline bool has_experts(const sdk::OperationProblem& problem) {
  return problem.operand(CUBEDOCK_QUANTIZED_EXPERTS).present();
}

[[nodiscard]] inline std::uint32_t groups_of(const Product& product) {
  return static_cast<std::uint32_t>(divide_up(product.n, group_rows));
}

/// What one matrix of the weights takes, in bytes.
[[nodiscard]] inline double matrix_size(const Product& product) {
  return static_cast<double>(groups_of(product)) * product.group_size;
}

/// The time of two things that go on together, and hold each other up a little.
[[nodiscard]] inline double overlapped(double first, double second) {
  return std::sqrt(std::hypot(first * first, second * second));
}

/// The cycles in which a multiprocessor expands one chunk of one group.
[[nodiscard]] double expansion_cycles(const Product& product);

}  // namespace cubedock::gpu::quantized

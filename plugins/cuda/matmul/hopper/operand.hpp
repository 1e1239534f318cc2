// A or B as the copy engine reads it: where it lies, or else from an aligned copy.
#pragma once

#include "cuda_hip/kernels/divisor.hpp"
#include "kernels/hopper/arguments.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <array>
#include <cstdint>

namespace cubedock::gpu::hopper {

/// For a count that the limits on a problem keep within 32 bits.
constexpr std::uint32_t narrow(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// A batch of matrices whose rows are contiguous and aligned, as a tensor map describes them.
struct Tiled {
  DType dtype = DType::BF16;
  std::array<std::uint64_t, 3> extents{};  ///< Columns, rows and matrices.
  std::array<std::uint64_t, 2> strides{};  ///< Of rows and matrices, in bytes.

  [[nodiscard]] std::uint64_t size() const {
    return extents[0] * extents[1] * extents[2] * size_of(dtype);
  }
};

/// Whether a tensor map can describe `matrix`, which has that many rows and columns.
[[nodiscard]] bool is_addressable(const sdk::Matrix& matrix, DType dtype, std::uint64_t rows,
                                  std::uint64_t columns);

/// For a matrix that `is_addressable`.
[[nodiscard]] Tiled describe(const sdk::Matrix& matrix, DType dtype, std::uint64_t batch,
                             std::uint64_t rows, std::uint64_t columns);

struct Operand {
  std::uint64_t extent = 0;  ///< m for A, n for B.
  bool in_panels = false;    ///< Its rows run across K, not along it.
  Tiled tiled;
  std::uint64_t copy_size = 0;  ///< Zero where it is read in place.
  Repacking repacking{};        ///< All but the pointers.

  [[nodiscard]] bool is_repacked() const { return copy_size != 0; }
};

/// A and B.
[[nodiscard]] std::array<Operand, 2> operands_of(const sdk::MatmulProblem& problem);

}  // namespace cubedock::gpu::hopper

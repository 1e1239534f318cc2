// Matmul in the kernel language. Operands have the axes batch, row and column.
#pragma once

#include "execution/kernels/built_in.hpp"

#include <array>

namespace cubedock::operations::matmul {

/// How a cube shares out its tile of D.
struct Tiling {
  int m, n;
  int k;  ///< The depth of the tiles of A and B in shared memory.
  /// Each unit sums so many rows and columns; on the matrix units, each plane does.
  int part_m, part_n;
  bool on_matrix_units = false;

  [[nodiscard]] constexpr int part_count() const { return m / part_m * (n / part_n); }
};

inline constexpr std::array tilings{Tiling{128, 128, 8, 8, 8},
                                    Tiling{64, 64, 16, 4, 4},
                                    Tiling{32, 32, 16, 4, 2},
                                    Tiling{8, 8, 16, 1, 1},
                                    Tiling{4, 64, 16, 4, 1},
                                    Tiling{64, 4, 16, 1, 4},
                                    Tiling{128, 128, 32, 64, 32, true},
                                    Tiling{64, 64, 32, 32, 32, true}};

/// Bytes after each line of a shared tile, which spread a column over the memory's banks.
inline constexpr int line_padding = 16;

[[nodiscard]] constexpr DType sum_dtype(DType input) {
  return input == DType::I8 ? DType::I32 : input == DType::F64 ? DType::F64 : DType::F32;
}

/// Both kernels start with the epilogue's arguments: D, C, the bias, the two scales, alpha, beta
/// and the activation.
///
/// This one then takes A, B, the length of a part of K, the position in `tilings`, and the widest
/// vector to move. It has a cube for each tile of D's columns, rows and batch. Where that batch is
/// a multiple of A's, each repeat sums the next part of K.
[[nodiscard]] const detail::SharedDefinition& tiled_product();
/// This one takes the sums of such parts along a first axis. It has a unit for each element of D.
[[nodiscard]] const detail::SharedDefinition& sum_of_parts();

}  // namespace cubedock::operations::matmul

// The vector code, as plain function pointers. It is compiled once for each instruction set.
//
// Operands are widened to f32, or stay f64, and sums have that type too. Products of i8 are exact
// in f32 over a limited depth, after which they join i32 sums.
#pragma once

#include "cpu/kernels/view.hpp"

#include <cubedock/vocabulary.hpp>

#include <array>
#include <cstdint>

namespace cubedock::cpu {

/// The product of a few rows of A and a few vectors' width of B, which stays in registers.
struct Partition {
  static constexpr std::uint64_t max_rows = 6;
  static constexpr std::uint64_t max_vectors = 4;
  static constexpr std::uint64_t max_depth = 512;

  static constexpr std::uint64_t depth_per_prefetch = 8;

  View a{}, b{};  ///< Widened, with contiguous rows.
  std::uint64_t depth = 0;
  View earlier{};  ///< Sums to add, if present.
  View result{};
  Prefetcher next_a{}, next_b{};
};

/// Adds to `sums` the dot products of a few packed rows of A and a few columns of B.
struct DotProducts {
  static constexpr std::uint64_t max_rows = 4;
  static constexpr std::uint64_t max_depth = 4096;
  static constexpr std::uint64_t row_stride = max_depth + 16;

  const std::byte* a = nullptr;
  View b{};                   ///< As stored, with contiguous columns.
  std::uint64_t columns = 0;  ///< The rest of `Routines::dot_width` get meaningless sums.
  std::uint64_t depth = 0;
  View sums{};
  /// The calls that share these columns each prefetch one share of the next ones.
  std::uint64_t share = 0, shares = 1;
};

/// D = activation(alpha * scale_a * scale_b * sums + beta * C + bias).
struct Epilogue {
  double alpha = 1, beta = 0;
  Activation activation = Activation::None;
  View d{}, c{}, bias{}, scale_a{}, scale_b{};

  [[nodiscard]] bool only_stores() const {
    return alpha == 1 && activation == Activation::None && !c.data && !bias.data && !scale_a.data &&
           !scale_b.data;
  }
};

/// A rectangle of the output.
struct Region {
  std::uint64_t batch = 0, row = 0, column = 0;
  std::uint64_t rows = 0, columns = 0;
};

/// For one input type and one output type.
struct Routines {
  using Multiply = void (*)(Partition&);

  DType sum_type = DType::F32;
  std::uint64_t sum_size = 0;  ///< Also that of a packed operand.
  std::uint64_t lanes = 0;
  std::uint64_t panel_width = 0;
  std::uint64_t dot_width = 0;

  /// Widens part of an input into rows that are filled up with zeros to whole, aligned vectors.
  void (*pack)(const View& source, std::uint64_t rows, std::uint64_t columns,
               const View& packed) = nullptr;
  /// By buffering, pairs of rows less one, and vectors less one. Null where registers run out.
  std::array<std::array<std::array<Multiply, Partition::max_vectors>, Partition::max_rows / 2>, 2>
      multiply{};
  /// For 1, 2 and 4 rows.
  std::array<void (*)(const DotProducts&), 3> dot{};
  /// `sums` starts at the region's corner, and has rows of whole, aligned vectors.
  void (*finish)(const Epilogue& epilogue, const Region& region, const View& sums) = nullptr;
};

struct InstructionSet {
  const char* name;
  std::uint64_t vector_bits;
  Routines (*routines)(DType input, DType output);
};

/// The best that this processor runs within the limit, which is at least 128.
InstructionSet select_instruction_set(std::uint64_t max_vector_bits);

}  // namespace cubedock::cpu

// The parameters of the wgmma kernel, and what follows from them for a problem.
#pragma once

#include "matmul/hopper/images.hpp"
#include "matmul/hopper/operand.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <array>
#include <cstdint>
#include <optional>

namespace cubedock::gpu::hopper {

/// The operand that a pair of cubes loads once for both.
enum class Multicast { None, A, B };

/// Where the slices of a split K are added.
enum class Reduction { None, Cluster, Scratch };

struct Tiling {
  unsigned tile_m = 0;
  unsigned tile_n = 0;
  unsigned stages = 0;
  unsigned split_k = 1;
  Reduction reduction = Reduction::None;
  Multicast multicast = Multicast::None;
  bool transpose = false;  ///< Computes Dᵀ = Bᵀ × Aᵀ. The other fields describe that product.

  [[nodiscard]] Parameters to_parameters() const;
};

/// The parts of a tiling that parameters fix.
struct FixedTiling {
  /// Throws on a value that the kernel never takes.
  explicit FixedTiling(const Parameters& parameters);

  /// For parameters that fix everything.
  [[nodiscard]] Tiling whole() const;

  std::optional<unsigned> tile_m, tile_n, stages, split_k;
  std::optional<Reduction> reduction;
  std::optional<Multicast> multicast;
  std::optional<bool> transpose;
};

/// A problem as the kernel sees it, perhaps transposed.
struct Product {
  Product(const sdk::MatmulProblem& given, bool transpose);

  sdk::MatmulProblem problem;
  Family family;
  std::array<Operand, 2> operands;
  std::uint64_t block_depth;  ///< Elements of K.
  std::uint64_t blocks;
  unsigned steps_per_block;
};

/// One operand's part of a stage.
struct StagePart {
  unsigned boxes = 1;
  unsigned box_lines = 0;
  unsigned room = 0;  ///< In bytes. It may exceed what is loaded.
  bool is_shared = false;

  /// The lines of a box that one cube asks for.
  [[nodiscard]] unsigned own_lines() const { return is_shared ? box_lines / 2 : box_lines; }
  [[nodiscard]] unsigned loaded_size() const { return boxes * box_lines * line_size; }
};

/// The sizes and counts of a tiled product.
struct Geometry {
  Geometry(const Product& product, const Tiling& tiling);

  [[nodiscard]] unsigned shared_memory_size(unsigned stages) const {
    return barriers_size + stages * stage_size + staging_size + inbox_size;
  }
  /// How many stages fit in that much shared memory.
  [[nodiscard]] unsigned stages_within(std::uint64_t size) const;

  std::array<StagePart, 2> parts;
  unsigned stage_size;
  unsigned staging_size;
  unsigned inbox_size = 0;
  unsigned units;
  bool can_share;  ///< Whether a multiprocessor has the registers for two cubes.
  unsigned cluster_size;
  unsigned pair_rows, pair_columns;  ///< In tiles.
  std::uint64_t rows, columns;       ///< In pairs.
  std::uint64_t jobs;
  std::uint64_t slice_pitch;    ///< Elements in a row of a slice in scratch memory.
  std::uint64_t slices_offset;  ///< In scratch memory, after the operands' copies.
  std::uint64_t scratch_size;
  Store store;
};

}  // namespace cubedock::gpu::hopper

// The parameters of the wgmma kernel, and what follows from them for a problem.
#pragma once

#include "matmul/hopper/images.hpp"
#include "matmul/hopper/operand.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <array>
#include <cstdint>
#include <optional>

namespace cubedock::gpu::hopper {

/// How many cubes share each load of A, and of B. Together they are a `Team`, with a column of
/// tiles for each that shares A, and a row for each that shares B.
struct Multicast {
  unsigned a = 1, b = 1;

  [[nodiscard]] constexpr unsigned team_size() const { return a * b; }
};

/// Where the slices of a split K are added.
enum class Reduction { None, Cluster, Scratch };

struct Tiling {
  unsigned tile_m = 0;
  unsigned tile_n = 0;
  unsigned stages = 0;
  unsigned split_k = 1;
  Reduction reduction = Reduction::None;
  Multicast multicast{};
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

/// The kernels count jobs, elements and positions in 31 bits.
constexpr std::uint64_t max_count = std::uint64_t{1} << 31;

/// Refuses a problem with an extent that leaves no room for that.
void check_extents(const sdk::MatmulProblem& problem);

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

/// What some of an operand's rows take up in a stage.
struct StagePart {
  StagePart(const Operand& operand, unsigned rows);

  [[nodiscard]] unsigned loaded_size() const { return boxes * box_lines * line_size; }
  /// In bytes. The swizzle repeats after eight lines, and what follows must start with it.
  [[nodiscard]] unsigned room() const { return narrow(round_up(loaded_size(), 8 * line_size)); }

  unsigned boxes;
  unsigned box_lines;
};

/// The shared memory that each of two cubes on one multiprocessor can have.
constexpr std::uint64_t half_of_shared_memory(const DeviceFigures& figures) {
  constexpr unsigned reserved = 1024;  // What the system takes for each cube.
  return figures.shared_memory_per_multiprocessor / 2 - reserved;
}

/// The sizes and counts of a tiled product.
struct Geometry {
  Geometry(const Product& product, const Tiling& tiling);

  /// Where the staging area starts.
  [[nodiscard]] unsigned ring_end(unsigned stages) const;
  /// Where each plane stages that many pieces of the output.
  [[nodiscard]] unsigned staging_size(unsigned pieces) const;
  [[nodiscard]] unsigned shared_memory_size(unsigned stages, unsigned pieces) const;
  /// How many stages fit in that much shared memory.
  [[nodiscard]] unsigned stages_within(std::uint64_t size, unsigned pieces) const;
  /// Two, unless the ring needs their room to stay within the memory of half a multiprocessor, or
  /// of a whole one.
  [[nodiscard]] unsigned staged_pieces(const DeviceFigures& figures, unsigned stages) const;
  /// Whether a cube of the next kernel, of the same size, fits beside this one's.
  [[nodiscard]] bool leaves_room(const DeviceFigures& figures, unsigned stages) const;

  std::array<StagePart, 2> parts;
  std::array<StagePart, 2> edges;  ///< The parts of the last row and column of tiles.
  unsigned stage_size;
  unsigned planes;    ///< That multiply.
  unsigned overread;  ///< What the tensor cores read past the end of the last stage.
  unsigned inbox_size = 0;
  bool inbox_is_in_ring = false;
  unsigned units;
  bool can_share;  ///< Whether a multiprocessor has the registers for two cubes.
  unsigned cluster_size;
  std::uint64_t rows, columns;  ///< In teams.
  std::uint64_t jobs;
  std::uint64_t slice_pitch;    ///< Elements in a row of a slice in scratch memory.
  std::uint64_t slices_offset;  ///< In scratch memory, after the operands' copies.
  std::uint64_t scratch_size;
  Store store;
  bool is_brief;  ///< Whether a cube prefetches all that it will read.
  unsigned prefetched_steps;
};

}  // namespace cubedock::gpu::hopper

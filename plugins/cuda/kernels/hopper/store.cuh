// Turns a plane's accumulators into its 16 rows of D.
#pragma once

#include "kernels/hopper/epilogue.cuh"
#include "kernels/hopper/staging.cuh"
#include "kernels/hopper/wgmma.cuh"

namespace cubedock::gpu::hopper {

/// A piece's worth of a unit's registers. Registers cannot be indexed, so a loop that is not
/// unrolled branches to the moves for the part that it wants.
struct Part {
  static constexpr int size = PieceWriter::words_per_unit;
  std::uint32_t words[size];

  template <int Count>
  __device__ void take_from(std::uint32_t (&whole)[Count], int index) {
    pair_with(whole, index, [](std::uint32_t& own, std::uint32_t other) { own = other; });
  }

  template <int Count>
  __device__ void give_to(std::uint32_t (&whole)[Count], int index) {
    pair_with(whole, index, [](std::uint32_t own, std::uint32_t& other) { other = own; });
  }

 private:
  template <int First = 0, int Count, class Move>
  __device__ void pair_with(std::uint32_t (&whole)[Count], int index, const Move& move) {
    if constexpr (First + size < Count) {
      if (index != First / size) return pair_with<First + size>(whole, index, move);
    }
#pragma unroll
    for (int i = 0; i < size && First + i < Count; ++i) move(words[i], whole[First + i]);
    // Without this, the branches would be merged into a selection for every register.
    asm volatile("// part %0" ::"n"(First));
  }
};

template <class Tile>
class TileWriter {
 public:
  __device__ TileWriter(const MatmulArguments& arguments, SharedAddress staging, unsigned plane)
      : epilogue_(arguments.epilogue),
        finisher_(arguments.epilogue),
        pieces_(arguments, staging, plane) {}

  /// Starts to fetch what the epilogue will read for the rows at `corner`.
  __device__ void prepare(Position corner) const { finisher_.prefetch(corner, Tile::n); }

  /// Frees the accumulators as soon as it can. A 16-bit result is only rounded here, and waits in
  /// registers to leave during the next job's first steps.
  __device__ void write(Accumulators<Tile::n>& sums, Position corner) {
    flush();
    finisher_.scale(sums);
    if (!epilogue_.only_scales) finish(sums, corner);
    if (finisher_.is_wide()) {
      write_wide(sums, corner);
      // This tells the compiler that the registers were free until now.
#pragma unroll
      for (std::uint32_t& word : held_) word = 0;
    } else {
      pack(held_, sums, epilogue_.output);
      held_corner_ = corner;
      next_piece_ = 0;
      if constexpr (!Tile::holds_results) write_held_pieces();
    }
  }

  __device__ bool holds_piece() const { return Tile::holds_results && next_piece_ < narrow_pieces; }

  __device__ void write_held_piece() {
    Part part{};
    part.take_from(held_, next_piece_);
    const int column = next_piece_++ * narrow_width;
    pieces_.write<std::uint16_t>(part.words, held_corner_.moved(0, column),
                                 min(Tile::n - column, narrow_width));
  }

  __device__ void close() {
    flush();
    pieces_.close();
  }

 private:
  // The columns of a piece, and the pieces of a tile, for 16-bit and for 32-bit elements.
  static constexpr int narrow_width = line_size / 2;
  static constexpr int narrow_pieces = (Tile::n + narrow_width - 1) / narrow_width;
  static constexpr int wide_width = line_size / 4;
  static constexpr int wide_pieces = (Tile::n + wide_width - 1) / wide_width;

  __device__ void write_held_pieces() {
#pragma unroll 1
    while (next_piece_ < narrow_pieces) write_held_piece();
  }

  __device__ void flush() {
    if constexpr (Tile::holds_results) write_held_pieces();
  }

  __device__ void finish(Accumulators<Tile::n>& sums, Position corner) const {
#pragma unroll 1
    for (int piece = 0; piece < wide_pieces; ++piece) {
      Part part{};
      part.take_from(sums, piece);
      finisher_.finish(part.words, first_of_unit(corner.moved(0, piece * wide_width)));
      part.give_to(sums, piece);
    }
  }

  __device__ void write_wide(Accumulators<Tile::n>& sums, Position corner) {
#pragma unroll 1
    for (int piece = 0; piece < wide_pieces; ++piece) {
      Part part{};
      part.take_from(sums, piece);
      const int column = piece * wide_width;
      pieces_.write<std::uint32_t>(part.words, corner.moved(0, column),
                                   min(Tile::n - column, wide_width));
    }
  }

  const Epilogue& epilogue_;
  Finisher<typename Tile::Number> finisher_;
  PieceWriter pieces_;
  std::uint32_t held_[Tile::n / 4];
  Position held_corner_{};
  int next_piece_ = narrow_pieces;
};

}  // namespace cubedock::gpu::hopper

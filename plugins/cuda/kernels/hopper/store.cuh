// Turns a plane's accumulators into its 16 rows of D.
#pragma once

#include "kernels/hopper/epilogue.cuh"
#include "kernels/hopper/part.cuh"
#include "kernels/hopper/staging.cuh"
#include "kernels/hopper/wgmma.cuh"

namespace cubedock::gpu::hopper {

/// Frees the accumulators as soon as it can, by holding results in half as many other registers:
/// all of a 16-bit result, or half of a 32-bit one. They leave during the next job's first steps.
template <class Tile>
class TileWriter {
 public:
  __device__ TileWriter(const MatmulArguments& arguments, SharedAddress staging)
      : epilogue_(arguments.epilogue),
        finisher_(arguments.epilogue),
        pieces_(arguments, staging),
        store_(arguments.store) {}

  /// Starts to fetch what the epilogue will read for the rows at `corner`.
  __device__ void prepare(Position corner) const { finisher_.prefetch(corner, Tile::n); }

  /// `can_hold` says that enough steps follow to hide the writing behind.
  __device__ __forceinline__ void write(Accumulators<Tile::n>& sums, Position corner,
                                        bool can_hold) {
    if constexpr (Tile::holds_results) write_held_pieces();
    finisher_.scale(sums);
    if constexpr (Tile::n % 16 != 0) held_[Tile::n / 4] = held_[Tile::n / 4 + 1] = 0;
    // Holding gains nothing where the staging area has room for the whole result.
    if (finisher_.only_rounds() && is_bulk(store_) && (!can_hold || narrow_pieces <= 2)) {
      pack(held_, sums, epilogue_.output);
      if (corner.row >= epilogue_.m) return;
      return store_ == Store::BulkTransposed ? write_at_once<Store::BulkTransposed>(corner)
                                             : write_at_once<Store::Bulk>(corner);
    }

    finisher_.finish(sums, first_of_unit(corner));
    corner_ = corner;
    if (finisher_.is_wide()) {
#pragma unroll 1
      for (int piece = held_wide_pieces; piece * wide_width < Tile::n; ++piece) {
        write_piece<std::uint32_t>(sums, piece);
      }
#pragma unroll
      for (int i = 0; i < Tile::n / 4; ++i) held_[i] = sums[i];
      held_pieces_ = held_wide_pieces;
    } else {
      pack(held_, sums, epilogue_.output);
      held_pieces_ = narrow_pieces;
    }
    if constexpr (!Tile::holds_results) write_held_pieces();
  }

  __device__ bool holds_piece() const { return Tile::holds_results && held_pieces_ > 0; }

  __device__ __forceinline__ void write_held_piece() {
    --held_pieces_;
    if (!finisher_.is_wide()) {
      write_piece<std::uint16_t>(held_, held_pieces_);
    } else if constexpr (held_wide_pieces > 0) {
      write_piece<std::uint32_t>(held_, held_pieces_);
    }
  }

  __device__ __forceinline__ void close() {
    if constexpr (Tile::holds_results) write_held_pieces();
    pieces_.close();
  }

 private:
  // The columns of a piece of 16-bit and of 32-bit elements.
  static constexpr int narrow_width = line_size / 2;
  static constexpr int wide_width = line_size / 4;
  static constexpr int narrow_pieces = (Tile::n + narrow_width - 1) / narrow_width;
  static constexpr int held_wide_pieces = Tile::holds_results ? Tile::n / 2 / wide_width : 0;

  /// The last thing that most kernels do, so it has no branches to wait for.
  template <Store How>
  __device__ __forceinline__ void write_at_once(Position corner) {
#pragma unroll
    for (int column = 0; column < Tile::n; column += narrow_width) {
      pieces_.write_in_bulk<std::uint16_t, How>(&held_[column / 4], corner.moved(0, column),
                                                min(Tile::n - column, narrow_width));
    }
  }

  __device__ __forceinline__ void write_held_pieces() {
#pragma unroll 1
    while (held_pieces_ > 0) write_held_piece();
  }

  template <class Element, int Count>
  __device__ __forceinline__ void write_piece(std::uint32_t (&words)[Count], int piece) {
    constexpr int width = line_size / sizeof(Element);
    Part part;
    part.take_from(words, piece);
    const int columns = Tile::n % width == 0 ? width : min(Tile::n - piece * width, width);
    pieces_.write<Element>(part.words, corner_.moved(0, piece * width), columns);
  }

  const Epilogue& epilogue_;
  Finisher<typename Tile::Number, Tile::promotes> finisher_;
  PieceWriter pieces_;
  const Store& store_;
  std::uint32_t held_[(Tile::n + 8) / 16 * 4];  ///< They are staged four at a time.
  Position corner_{};
  int held_pieces_ = 0;
};

}  // namespace cubedock::gpu::hopper

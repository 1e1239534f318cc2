// The way out for finished values: through shared memory, where they become whole lines.
#pragma once

#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/scheduler.cuh"

namespace cubedock::gpu::hopper {

/// Writes a plane's pieces of D. Planes never wait for each other.
class PieceWriter {
 public:
  static constexpr int words_per_unit = piece_size / plane_size / 4;

  __device__ PieceWriter(const MatmulArguments& arguments, SharedAddress staging, unsigned plane)
      : arguments_(arguments),
        buffers_(staging + plane * staging_size_per_plane),
        buffer_(buffers_) {}

  /// Writes the first `columns` columns of a piece, a multiple of 16. `words` are packed pairs
  /// where `Element` has 16 bits.
  template <class Element>
  __device__ void write(const std::uint32_t* words, Position corner, unsigned columns) {
    if (corner.row >= arguments_.epilogue.m || corner.column >= arguments_.epilogue.n) return;
    const bool in_bulk = arguments_.store == Store::Bulk;
    const unsigned size = columns * sizeof(Element);
    const bool is_tail = in_bulk && size < line_size;

    if (in_bulk && is_elected()) wait_for_stored_boxes<1>();
    __syncwarp();
    stage<Element>(words, size, is_tail);
    if (in_bulk) {
      publish_to_copy_engine();
      __syncwarp();
      if (is_elected()) {
        store_box(is_tail ? arguments_.d_tail_map : arguments_.d_map,
                  {corner.column, corner.row, corner.batch}, buffer_);
      }
    } else {
      __syncwarp();
      copy_out<Element>(corner, min(columns, arguments_.epilogue.n - corner.column));
    }
    buffer_ = buffer_ == buffers_ ? buffers_ + piece_size : buffers_;
  }

  /// Shared memory must outlive the copy engine's reads.
  __device__ void close() const {
    if (is_elected()) wait_for_stored_boxes<0>();
  }

 private:
  __device__ SharedAddress swizzled(unsigned row, unsigned byte) const {
    return buffer_ + row * line_size + (byte ^ row % 8 * chunk_size);
  }

  /// A tail is narrower than the swizzle's pattern, so its rows lie plainly one after another.
  template <class Element>
  __device__ void stage(const std::uint32_t* words, unsigned size, bool is_tail) const {
    const auto at = [&](unsigned row, unsigned byte) {
      return is_tail ? buffer_ + row * size + byte : swizzled(row, byte);
    };
#pragma unroll
    for (unsigned byte = 0; byte < line_size; byte += 32, words += 4) {
      if (byte >= size) break;
      if constexpr (sizeof(Element) == 2) {
        store_matrices(at(lane() % 16, byte + lane() / 16 * chunk_size), words);
      } else {
        shared_at<uint2>(at(lane() / 4, byte + lane() % 4 * 8)) = {words[0], words[1]};
        shared_at<uint2>(at(lane() / 4 + 8, byte + lane() % 4 * 8)) = {words[2], words[3]};
      }
    }
  }

  /// For an output that the copy engine cannot address. Neighbouring units store neighbours.
  template <class Element>
  __device__ void copy_out(Position corner, unsigned columns) const {
    const View& d = arguments_.epilogue.d;
    const unsigned rows = arguments_.epilogue.m - corner.row;
    Element* const first =
        reinterpret_cast<Element*>(d.data) + d.index(corner.batch, corner.row, corner.column);
    const auto staged = [&](unsigned row, unsigned column) {
      return shared_at<Element>(swizzled(row, column * sizeof(Element)));
    };
    if (arguments_.store == Store::AlongRows) {
#pragma unroll 1
      for (unsigned column = lane(); column < columns; column += plane_size) {
        Element* target = first + column * d.column_stride;
#pragma unroll
        for (unsigned row = 0; row < plane_rows; ++row, target += d.row_stride) {
          const Element element = staged(row, column);
          if (row < rows) __stwb(target, element);
        }
      }
    } else if (const unsigned row = lane() % plane_rows; row < rows) {
#pragma unroll 2
      for (unsigned column = lane() / plane_rows; column < columns; column += 2) {
        __stwb(first + d.index(0, row, column), staged(row, column));
      }
    }
    __syncwarp();
  }

  const MatmulArguments& arguments_;
  SharedAddress buffers_;
  SharedAddress buffer_;
};

}  // namespace cubedock::gpu::hopper

// The way out for finished values: through shared memory, where they become whole lines.
#pragma once

#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/scheduler.cuh"

namespace cubedock::gpu::hopper {

/// Writes a plane's pieces of D. Planes never wait for each other.
class PieceWriter {
 public:
  __device__ PieceWriter(const MatmulArguments& arguments, SharedAddress staging)
      : arguments_(arguments), buffers_(staging), buffer_(staging) {}

  /// Writes the first `columns` columns of a piece, a multiple of 16. `words` are packed pairs
  /// where `Element` has 16 bits.
  template <class Element>
  __device__ __forceinline__ void write(const std::uint32_t* words, Position corner,
                                        unsigned columns) {
    if (corner.row >= arguments_.epilogue.m || corner.column >= arguments_.epilogue.n) return;
    const Store store = arguments_.store;
    if (store == Store::Bulk) {
      write_in_bulk<Element, Store::Bulk>(words, corner, columns);
    } else if (sizeof(Element) == 2 && store == Store::BulkTransposed) {
      write_in_bulk<Element, Store::BulkTransposed>(words, corner, columns);
    } else {
      stage<Element>(words, columns * sizeof(Element), false);
      __syncwarp();
      copy_out<Element>(corner, min(columns, arguments_.epilogue.n - corner.column));
      __syncwarp();
    }
  }

  /// The same, for a caller that knows how D is stored.
  template <class Element, Store How>
  __device__ __forceinline__ void write_in_bulk(const std::uint32_t* words, Position corner,
                                                unsigned columns) {
    const unsigned size = columns * sizeof(Element);
    const bool is_tail = size < line_size;
    wait_for_stored_boxes<1>();
    __syncwarp();
    if constexpr (How == Store::Bulk) {
      stage<Element>(words, size, is_tail);
    } else {
      stage_transposed(words, columns);
    }
    publish_to_copy_engine();
    __syncwarp();
    const Corner box = How == Store::Bulk ? Corner{corner.column, corner.row, corner.batch}
                                          : Corner{corner.row, corner.column, corner.batch};
    if (is_elected()) store_box(arguments_.d_maps[is_tail ? 1 : 0], box, buffer_);
    buffer_ = buffer_ == buffers_ ? buffers_ + piece_size : buffers_;
  }

  /// Shared memory must outlive the copy engine's reads.
  __device__ void close() const { wait_for_stored_boxes<0>(); }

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

  /// Each column becomes a plain row of 16 elements.
  __device__ void stage_transposed(const std::uint32_t* words, unsigned columns) const {
    constexpr unsigned pitch = plane_rows * 2;
    const SharedAddress first =
        buffer_ + (lane() / 16 * 8 + lane() % 8) * pitch + lane() / 8 % 2 * chunk_size;
#pragma unroll
    for (unsigned column = 0; column < line_size / 2; column += 16, words += 4) {
      if (column < columns) store_matrices_transposed(first + column * pitch, words);
    }
  }

  /// For an output that the copy engine cannot address.
  template <class Element>
  __device__ void copy_out(Position corner, unsigned columns) const {
    const View& d = arguments_.epilogue.d;
    const unsigned rows = min(arguments_.epilogue.m - corner.row, unsigned{plane_rows});
    Element* const first =
        reinterpret_cast<Element*>(d.data) + d.index(corner.batch, corner.row, corner.column);
    if (arguments_.store == Store::AlongRows) {
#pragma unroll 1
      for (unsigned row = lane() / 8; row < rows; row += plane_size / 8) {
        copy_row(first + row * d.row_stride, row, columns);
      }
    } else if (const unsigned row = lane() % plane_rows; row < rows) {
#pragma unroll 4
      for (unsigned column = lane() / plane_rows; column < columns; column += 2) {
        __stwb(first + d.index(0, row, column), staged<Element>(row, column));
      }
    }
  }

  /// Eight units store a contiguous row: its aligned chunks whole, and the two ends by elements.
  template <class Element>
  __device__ void copy_row(Element* target, unsigned row, unsigned columns) const {
    constexpr unsigned size = sizeof(Element);
    const unsigned place = lane() % 8;
    const unsigned to_boundary = -reinterpret_cast<std::uintptr_t>(target) % chunk_size;
    const unsigned head = min(to_boundary / size, columns);
    const unsigned chunks = (columns - head) * size / chunk_size;
    const unsigned tail = head + chunks * chunk_size / size;

    const unsigned byte = head * size + place * chunk_size;
    std::uint32_t words[5];
#pragma unroll
    for (unsigned i = 0; i < 5; ++i) {
      words[i] = staged<std::uint32_t>(row, (byte / 4 + i) % (line_size / 4));
    }
    const Element at_head = staged<Element>(row, place);
    const Element at_tail = staged<Element>(row, (tail + place) % (line_size / size));
    if (place < chunks) {
      __stwb(reinterpret_cast<uint4*>(target + head) + place, chunk_within(words, byte % 4));
    }
    if (place < head) __stwb(target + place, at_head);
    if (tail + place < columns) __stwb(target + tail + place, at_tail);
  }

  template <class Element>
  __device__ Element staged(unsigned row, unsigned column) const {
    return shared_at<Element>(swizzled(row, column * sizeof(Element)));
  }

  const MatmulArguments& arguments_;
  SharedAddress buffers_;
  SharedAddress buffer_;
};

}  // namespace cubedock::gpu::hopper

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

  /// Writes the first `columns` columns of a piece, a multiple of 8. `words` are packed pairs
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
    const bool has_two_buffers = arguments_.staging_size_per_plane > piece_size;
    has_two_buffers ? wait_for_stored_boxes<1>() : wait_for_stored_boxes<0>();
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
    buffer_ = has_two_buffers && buffer_ == buffers_ ? buffers_ + piece_size : buffers_;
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
        // What lies past the end of a tail goes to the end of the buffer, which a tail leaves free.
        const unsigned row = lane() % 16, chunk = byte + lane() / 16 * chunk_size;
        const SharedAddress unused = buffer_ + piece_size - (row + 1) * chunk_size;
        store_matrices(is_tail && chunk >= size ? unused : at(row, chunk), words);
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
      copy_rows(first, d.row_stride, rows, columns);
    } else if (const unsigned row = lane() % plane_rows; row < rows) {
#pragma unroll 4
      for (unsigned column = lane() / plane_rows; column < columns; column += 2) {
        __stwb(first + d.index(0, row, column), staged<Element>(row, column));
      }
    }
  }

  /// The plane stores one contiguous row at a time, an aligned word to a unit. Every other row
  /// starts at the same place in a word, so the even and the odd rows are each worked out once.
  template <class Element>
  __device__ void copy_rows(Element* first, std::uint64_t stride, unsigned rows,
                            unsigned columns) const {
    constexpr unsigned per_word = 4 / sizeof(Element);
    const auto place_in_word = [](const Element* element) -> unsigned {
      return reinterpret_cast<std::uintptr_t>(element) / sizeof(Element) % per_word;
    };
#pragma unroll 1
    for (unsigned parity = 0; parity < 2; ++parity) {
      Element* target = first + parity * stride;
      const unsigned skipped = place_in_word(target);
      const unsigned column = skipped + per_word * lane();
      if (column + per_word > columns) continue;
      std::uint32_t words[plane_rows / 2];
#pragma unroll
      for (unsigned i = 0; i < plane_rows / 2; ++i) {
        words[i] = staged<std::uint32_t>(parity + 2 * i, lane());
      }
      if (skipped != 0) {
#pragma unroll
        for (unsigned i = 0; i < plane_rows / 2; ++i) {
          words[i] =
              __funnelshift_r(words[i], staged<std::uint32_t>(parity + 2 * i, lane() + 1), 16);
        }
      }
      target += column;
#pragma unroll
      for (unsigned i = 0; i < plane_rows / 2; ++i, target += 2 * stride) {
        if (parity + 2 * i < rows) __stwb(reinterpret_cast<std::uint32_t*>(target), words[i]);
      }
    }
    if constexpr (per_word == 2) {
      // An element at either end of a row may have half a word.
      const unsigned row = lane() / 2, is_last = lane() % 2, column = is_last * (columns - 1);
      Element* const end = first + row * stride + column;
      if (row < rows && place_in_word(end) != is_last) __stwb(end, staged<Element>(row, column));
    }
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

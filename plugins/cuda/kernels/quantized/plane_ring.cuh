// A ring of chunks that one plane both fills and reads.
#pragma once

#include "kernels/hopper/bulk.cuh"
#include "kernels/quantized/lines.cuh"
#include "kernels/quantized/pieces.cuh"

namespace cubedock::gpu::quantized {

class PlaneRing {
 public:
  /// By the whole plane, which then takes `stages` chunks from `start`, and as many barriers.
  CUBEDOCK_DEVICE PlaneRing(const Product& product, std::uint32_t barriers, std::uint32_t start,
                            std::uint32_t stages)
      : product_(product), barriers_(barriers), start_(start), stages_(stages) {
    unsigned arrivals = 32;
#if __CUDA_ARCH__ >= 900
    if (product.format != plain_format) arrivals = 1;
#endif
    if (lane_index() < stages) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + 8 * lane_index()),
                   "r"(arrivals));
    }
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
    __syncwarp();
  }

  /// The next `count` chunks are from `chunk` of `group` on. Each group has those from `first` to
  /// `end`, of which some may lie past k.
  CUBEDOCK_DEVICE void aim(std::int32_t matrix, std::uint32_t group, std::uint32_t chunk,
                           std::uint32_t count, std::uint32_t first, std::uint32_t end) {
    matrix_ = weights_at(product_, matrix, 0);
    group_ = group;
    chunk_ = chunk;
    left_ = count;
    first_ = first;
    end_ = end;
  }

  /// Starts to load every stage. None is in use.
  CUBEDOCK_DEVICE void fill() {
#pragma unroll 1
    for (unsigned ahead = 0; ahead < stages_ && left_ != 0; ++ahead) {
      product_.format == plain_format ? load<true>(ahead) : load<false>(ahead);
    }
  }

  /// The chunks that it has yet to start loading.
  CUBEDOCK_DEVICE std::uint32_t left() const { return left_; }

  /// Gives the oldest chunk's address once it is in.
  CUBEDOCK_DEVICE std::uint32_t wait() const {
    asm volatile("{ .reg .pred ended;\n"
#if __CUDA_ARCH__ >= 900
                 "again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;\n"
#else
                 "again: mbarrier.test_wait.parity.shared.b64 ended, [%0], %1;\n"
#endif
                 "@!ended bra again; }" ::"r"(barriers_ + 8 * stage_),
                 "r"(parity_)
                 : "memory");
    return start_ + stage_ * product_.chunk_size;
  }

  /// That chunk has been read, and another may take its place.
  template <bool IsPlain>
  CUBEDOCK_DEVICE void advance() {
    __syncwarp();
    load<IsPlain>(0);
    if (++stage_ == stages_) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

 private:
  /// Starts to load a stage that lies so far ahead of the one to be read, and is free.
  template <bool IsPlain>
  CUBEDOCK_DEVICE void load(std::uint32_t ahead) {
    if (left_ == 0) return;
    const std::uint32_t stage = stage_ + ahead - (stage_ + ahead >= stages_ ? stages_ : 0);
    const std::uint32_t to = start_ + stage * product_.chunk_size;
    IsPlain ? load_rows(to, barriers_ + 8 * stage) : load_blocks(to, barriers_ + 8 * stage);
    --left_;
    if (++chunk_ == end_) {
      chunk_ = first_;
      ++group_;
    }
  }

  CUBEDOCK_DEVICE void load_blocks(std::uint32_t to, std::uint32_t barrier) const {
    const std::uint32_t offset = min(chunk_ * product_.chunk_size, product_.group_size);
    const std::uint32_t size = min(product_.chunk_size, product_.group_size - offset);
    const std::byte* from = matrix_ + group_ * product_.weights.inner_stride + offset;
#if __CUDA_ARCH__ >= 900
    if (!hopper::is_elected()) return;
    const hopper::Barrier arrival{barrier};
    arrival.arrive_expecting(size);
    if (size != 0) hopper::load_bytes(to, from, size, arrival, hopper::evict_first);
#else
#pragma unroll 2
    for (unsigned done = 16 * lane_index(); done < size; done += 16 * 32) {
      copy_piece(to + done, from + done);
    }
    arrive_after_pieces(barrier);
#endif
  }

  CUBEDOCK_DEVICE void load_rows(std::uint32_t to, std::uint32_t barrier) const {
    const unsigned piece = lane_index() % 8;
    const std::uint32_t first = chunk_ * Plain::layout.chunk_depth + 8 * piece;
    const bool exists = first < product_.k;
    const std::byte* from = matrix_ + (exists ? 2 * first : 0);
#pragma unroll
    for (unsigned i = 0; i < group_rows / 4; ++i) {
      const unsigned row = 4 * i + lane_index() / 8;
      const std::uint32_t source = min(group_ * group_rows + row, product_.n - 1);
      copy_piece(to + swizzled(row, piece), from + source * product_.weights.inner_stride,
                 exists);
    }
    arrive_after_pieces(barrier);
  }

  const Product& product_;
  std::uint32_t barriers_, start_, stages_;
  std::uint32_t stage_ = 0, parity_ = 0;
  const std::byte* matrix_ = nullptr;
  std::uint32_t group_ = 0, chunk_ = 0, left_ = 0, first_ = 0, end_ = 0;
};

}  // namespace cubedock::gpu::quantized

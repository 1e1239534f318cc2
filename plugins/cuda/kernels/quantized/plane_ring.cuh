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
    const bool is_plain = product_.format == plain_format;
    const std::uint32_t step = is_plain ? panel_line_size : product_.chunk_size;
    row_ = group * group_rows;
    group_ = weights_at(product_, matrix, is_plain ? row_ : group);
    offset_ = chunk * step;
    first_ = first * step;
    end_ = end * step;
    left_ = count;
  }

  /// Starts to load every stage. None is in use.
  CUBEDOCK_DEVICE void fill() {
    std::uint32_t stage = stage_;
#pragma unroll 1
    do {
      product_.format == plain_format ? load<true>(stage, plain_chunk_size)
                                      : load<false>(stage, product_.chunk_size);
      stage = stage + 1 == stages_ ? 0 : stage + 1;
    } while (stage != stage_ && left_ != 0);
  }

  /// The chunks that it has yet to start loading.
  CUBEDOCK_DEVICE std::uint32_t left() const { return left_; }

  /// Gives the oldest chunk's address once it is in.
  template <class Format>
  CUBEDOCK_DEVICE std::uint32_t wait() const {
    asm volatile(
        "{ .reg .pred ended;\n"
#if __CUDA_ARCH__ >= 900
        "again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;\n"
#else
        "again: mbarrier.test_wait.parity.shared.b64 ended, [%0], %1;\n"
#endif
        "@!ended bra again; }" ::"r"(barriers_ + 8 * stage_),
        "r"(parity_)
        : "memory");
    return start_ + stage_ * Format::layout.chunk_size();
  }

  /// That chunk has been read, and another may take its place.
  template <class Format>
  CUBEDOCK_DEVICE void advance() {
    constexpr std::uint32_t size = Format::layout.chunk_size();
    __syncwarp();
    load<std::is_same_v<Format, Plain>>(stage_, size);
    if (++stage_ == stages_) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

 private:
  static constexpr std::uint32_t plain_chunk_size = Plain::layout.chunk_size();

  template <bool IsPlain>
  CUBEDOCK_DEVICE void load(std::uint32_t stage, std::uint32_t chunk_size) {
    if (left_ == 0) return;
    const std::uint32_t to = start_ + stage * chunk_size, barrier = barriers_ + 8 * stage;
    IsPlain ? load_rows(to, barrier) : load_blocks(to, barrier, chunk_size);
    --left_;
    offset_ += IsPlain ? panel_line_size : chunk_size;
    if (offset_ != end_) [[likely]]
      return;
    offset_ = first_;
    if (IsPlain) row_ += group_rows;
    group_ += (IsPlain ? group_rows : 1) * product_.weights.inner_stride;
  }

  CUBEDOCK_DEVICE void load_blocks(std::uint32_t to, std::uint32_t barrier,
                                   std::uint32_t chunk_size) const {
    const int rest = static_cast<int>(product_.group_size - offset_);
    const std::uint32_t size = min(chunk_size, max(rest, 0));
#if __CUDA_ARCH__ >= 900
    if (!hopper::is_elected()) return;
    const hopper::Barrier arrival{barrier};
    arrival.arrive_expecting(size);
    if (size != 0) hopper::load_bytes(to, group_ + offset_, size, arrival, hopper::evict_first);
#else
#pragma unroll 2
    for (unsigned done = 16 * lane_index(); done < size; done += 16 * 32) {
      copy_piece(to + done, group_ + offset_ + done);
    }
    arrive_after_pieces(barrier);
#endif
  }

  CUBEDOCK_DEVICE void load_rows(std::uint32_t to, std::uint32_t barrier) const {
    const unsigned piece = lane_index() % 8;
    const bool exists = offset_ + 16 * piece < 2 * product_.k;
    const std::byte* from = group_ + (exists ? offset_ + 16 * piece : 0);
#pragma unroll
    for (unsigned i = 0; i < group_rows / 4; ++i) {
      const unsigned row = 4 * i + lane_index() / 8;
      copy_piece(to + swizzled(row, piece),
                 from + min(row, product_.n - 1 - row_) * product_.weights.inner_stride, exists);
    }
    arrive_after_pieces(barrier);
  }

  const Product& product_;
  std::uint32_t barriers_, start_, stages_;
  std::uint32_t stage_ = 0, parity_ = 0;
  /// What is to be loaded next: a group, its first row, and bytes into it or into each of its rows.
  const std::byte* group_ = nullptr;
  std::uint32_t row_ = 0, offset_ = 0;
  std::uint32_t first_ = 0, end_ = 0, left_ = 0;
};

}  // namespace cubedock::gpu::quantized

// How the units of the mma kernel fill a stage: with a step's keys, and then its values.
#pragma once

#include "kernels/async_loader.cuh"
#include "kernels/attention/job.cuh"
#include "kernels/attention/mma_shapes.hpp"

namespace cubedock::gpu::attention {

constexpr int cache_line_size = 128;

CUBEDOCK_DEVICE void prefetch_line(const std::byte* place) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(place));
}

/// What is read only once had better not push other things out of the L2 cache.
CUBEDOCK_DEVICE std::uint64_t cache_policy_of(const Arguments& call) {
  std::uint64_t first, normal;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
  return call.reads_cache_once ? first : normal;
}

/// Starts to copy 16 bytes, or else to write zeros.
CUBEDOCK_DEVICE void copy_chunk(std::uint32_t shared, const std::byte* global, bool exists,
                                std::uint64_t policy) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(shared),
               "l"(global), "r"(exists ? 16 : 0), "l"(policy));
}

/// A block of Q8_0 as it comes from memory, where it starts at any even address.
class Block {
 public:
  /// Null gives zeros.
  CUBEDOCK_DEVICE void load(std::byte* first) {
    is_aligned_ = reinterpret_cast<std::uintptr_t>(first) % 4 == 0;
    if (first == nullptr) return;
#pragma unroll
    for (int i = 0; i < 8; ++i) words_[i] = (&as<std::uint32_t>(first + (is_aligned_ ? 0 : 2)))[i];
    odd_ = as<std::uint16_t>(first + (is_aligned_ ? 32 : 0));
  }

  template <class T>
  CUBEDOCK_DEVICE void store(std::uint32_t shared) const {
    const std::uint32_t scales = __byte_perm(is_aligned_ ? words_[0] : odd_, 0, 0x1010);
    std::uint32_t pairs[16];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const std::uint32_t next = i < 7 ? words_[(i + 1) % 8] : odd_;
      const std::uint32_t raised = __funnelshift_r(words_[i], next, is_aligned_ * 16) ^ 0x80808080;
      pairs[2 * i] = scaled<T>(__byte_perm(raised, 0x64, 0x4140), scales);
      pairs[2 * i + 1] = scaled<T>(__byte_perm(raised, 0x64, 0x4342), scales);
    }
#pragma unroll
    for (int i = 0; i < 16; i += 4) {
      chunk_at(shared + 4 * i) = {pairs[i], pairs[i + 1], pairs[i + 2], pairs[i + 3]};
    }
  }

 private:
  /// A byte b under the bits 0x64 is the f16 1024 + b, and the codes were raised by 128.
  template <class T>
  CUBEDOCK_DEVICE static std::uint32_t scaled(std::uint32_t pair, std::uint32_t scales) {
    asm("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0x64806480));
    if constexpr (std::is_same_v<T, f16>) {
      asm("mul.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(scales));
      return pair;
    } else {
      const float scale = f16_bits_to_float(scales);
      return pack_pair<T>(f16_bits_to_float(pair) * scale, f16_bits_to_float(pair >> 16) * scale);
    }
  }

  std::uint32_t words_[8]{};
  std::uint32_t odd_ = 0;
  bool is_aligned_;
};

/// What lies past a head's size or a sequence's length becomes zeros.
template <class T, MmaShape Shape>
class StageLoader {
 public:
  CUBEDOCK_DEVICE StageLoader(const Arguments& call, const Job& job)
      : call_(call), job_(job), head_(job.kv_head(call)) {}

  /// Floats are still on their way when this returns. k and v are both floats, or both Q8_0.
  CUBEDOCK_DEVICE void load(std::uint32_t stage, int key) const {
    if (call_.k.dtype == DType::U8) return dequantize(stage, key);
    constexpr int chunks = Shape.size / chunk_length, lines = Shape.units() / chunks;
    const int line = unit_index() / chunks, offset = unit_index() % chunks * 16;
    const std::uint32_t place = stage + line * Shape.pitch() + offset;
    const bool has_key = offset < 2 * call_.head_size, has_value = offset < 2 * call_.value_size;
    const auto copy = [&](int i, std::byte* k, std::byte* v, bool exists) {
      const std::uint32_t own = place + i * lines * Shape.pitch();
      copy_chunk(own, k + offset, exists && has_key, policy_);
      copy_chunk(own + values_offset, v + offset, exists && has_value, policy_);
    };
    key += line;
    if (call_.table.data == nullptr) {
      std::byte *k = call_.k.at(job_.first.batch, head_, key),
                *v = call_.v.at(job_.first.batch, head_, key);
#pragma unroll
      for (int i = 0; i < Shape.keys / lines; ++i) {
        copy(i, k, v, key + i * lines < job_.length);
        k += lines * call_.k.stride;
        v += lines * call_.v.stride;
      }
      return;
    }
    // Each lane finds the slot of one of its plane's lines.
    constexpr int together = chunks < 32 ? chunks : 32;
    const Slot found = slot_of(key + unit_index() % (Shape.keys / lines) * lines);
#pragma unroll
    for (int i = 0; i < Shape.keys / lines; ++i) {
      const int page = __shfl_sync(all_lanes, found.page, i, together);
      const unsigned position = __shfl_sync(all_lanes, found.position, i, together);
      copy(i, call_.k.at(max(page, 0), head_, position), call_.v.at(max(page, 0), head_, position),
           page != Slot::no_page);
    }
  }

  /// Asks the L2 cache for a range of keys of a cache with no pages.
  CUBEDOCK_DEVICE void prefetch(int begin, int end) const {
    constexpr int pieces = 2 * Shape.size / cache_line_size;
    const int offset = unit_index() % pieces * cache_line_size;
    const auto ask = [&](const Lines& cache, int size, int key) {
      if (offset >= (cache.dtype == DType::U8 ? size / block_length * block_size : 2 * size))
        return;
      prefetch_line(cache.at(job_.first.batch, head_, key) + offset);
    };
#pragma unroll 1
    for (int key = begin + unit_index() / pieces; key < end; key += Shape.units() / pieces) {
      ask(call_.k, call_.head_size, key);
      ask(call_.v, call_.value_size, key);
    }
  }

  static constexpr unsigned values_offset = Shape.keys * Shape.pitch();

 private:
  [[nodiscard]] CUBEDOCK_DEVICE Slot slot_of(int key) const {
    return find_slot(call_, job_.first.batch, job_.length, key);
  }

  CUBEDOCK_DEVICE void dequantize(std::uint32_t stage, int key) const {
    constexpr int blocks = Shape.size / block_length, lines = Shape.units() / blocks;
    constexpr int rounds = (Shape.keys + lines - 1) / lines;
    const int line = unit_index() / blocks, column = unit_index() % blocks * block_length;
    // The loads below are waited for at once, so later ones had better come from the L2 cache.
    if (call_.table.data == nullptr)
      prefetch(key + Shape.keys, min(key + 2 * Shape.keys, job_.length));
    if (line >= Shape.keys) return;
    Block keys[rounds], values[rounds];
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
      const Slot slot = slot_of(key + line + i * lines);
      const auto block_in = [&](const Lines& cache, int size) {
        std::byte* const first = column < size ? line_in(cache, slot, head_) : nullptr;
        return first != nullptr ? first + column / block_length * block_size : nullptr;
      };
      keys[i].load(block_in(call_.k, call_.head_size));
      values[i].load(block_in(call_.v, call_.value_size));
    }
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
      const std::uint32_t place = stage + (line + i * lines) * Shape.pitch() + 2 * column;
      keys[i].template store<T>(place);
      values[i].template store<T>(place + values_offset);
    }
  }

  const Arguments& call_;
  const Job& job_;
  unsigned head_;
  std::uint64_t policy_ = cache_policy_of(call_);
};

}  // namespace cubedock::gpu::attention

#pragma once

#include <cstddef>
#include <cstdint>

namespace cubedock::cpu {

inline constexpr std::uint64_t cache_line = 64;

/// A batch of matrices in memory. Strides count elements.
struct View {
  std::byte* data = nullptr;  ///< Null for an operand that is absent.
  std::uint64_t element_size = 0;
  std::uint64_t row_stride = 0;
  std::uint64_t column_stride = 1;
  std::uint64_t batch_stride = 0;

  /// The part that starts at the given element.
  [[nodiscard]] View from(std::uint64_t row, std::uint64_t column, std::uint64_t batch = 0) const {
    View part = *this;
    part.data += (batch * batch_stride + row * row_stride + column * column_stride) * element_size;
    return part;
  }

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// Draws part of a matrix into the second-level cache a few lines at a time, so that memory works
/// while the processor multiplies.
class Prefetcher {
 public:
  Prefetcher() = default;

  /// It finishes within `steps` calls of `step`, and is idle where neither stride is 1.
  Prefetcher(const View& view, std::uint64_t rows, std::uint64_t columns, std::uint64_t steps) {
    const bool along_rows = view.column_stride == 1;
    if (!along_rows && view.row_stride != 1) return;
    run_ = reinterpret_cast<std::uintptr_t>(view.data);
    next_ = run_ & ~(cache_line - 1);
    run_size_ = (along_rows ? columns : rows) * view.element_size;
    run_stride_ = (along_rows ? view.row_stride : view.column_stride) * view.element_size;
    runs_left_ = along_rows ? rows : columns;
    lines_per_step_ = runs_left_ * (run_size_ / cache_line + 1) / steps + 1;
  }

  [[gnu::always_inline]] void step() {
    if (runs_left_ == 0) return;
    std::uintptr_t next = next_;
    std::uint64_t lines = lines_per_step_;
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
      next += cache_line;
      if (next >= run_ + run_size_) [[unlikely]] {
        if (--runs_left_ == 0) return;
        run_ += run_stride_;
        next = run_ & ~(cache_line - 1);
      }
    } while (--lines != 0);
    next_ = next;
  }

 private:
  std::uintptr_t run_ = 0, next_ = 0;
  std::uint64_t run_size_ = 0, run_stride_ = 0, runs_left_ = 0, lines_per_step_ = 0;
};

}  // namespace cubedock::cpu

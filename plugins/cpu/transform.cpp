#include "cpu/transform.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace cubedock::cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "a fill reads the low bytes first");

constexpr std::uint64_t bytes_per_task = 512 << 10;
/// Of the squares in which a transposition is done.
constexpr std::uint64_t side = 128;

/// Moves `count` elements along the last axis. Strides count elements.
using MoveRun = void (*)(std::byte* destination, std::uint64_t destination_stride,
                         const std::byte* source, std::uint64_t source_stride, std::uint64_t count);

template <std::size_t Size>
void copy_run(std::byte* destination, std::uint64_t destination_stride, const std::byte* source,
              std::uint64_t source_stride, std::uint64_t count) {
  if (destination_stride == 1 && source_stride == 1) {
    std::memmove(destination, source, count * Size);
  } else if (destination_stride == 1 && source_stride == 0) {
    // Doubling what is filled so far leaves the work to the C library's vector code.
    std::memmove(destination, source, Size);
    for (std::uint64_t filled = 1; filled < count; filled *= 2) {
      std::memcpy(destination + filled * Size, destination,
                  std::min(filled, count - filled) * Size);
    }
  } else {
    for (std::uint64_t i = 0; i < count; ++i) {
      std::memmove(destination + i * destination_stride * Size, source + i * source_stride * Size,
                   Size);
    }
  }
}

template <class To, class From>
void convert_run(std::byte* destination, std::uint64_t destination_stride, const std::byte* source,
                 std::uint64_t source_stride, std::uint64_t count) {
  auto* to = reinterpret_cast<To*>(destination);
  const auto* from = reinterpret_cast<const From*>(source);
  for (std::uint64_t i = 0; i < count; ++i) {
    to[i * destination_stride] = element_cast<To>(static_cast<double>(from[i * source_stride]));
  }
}

MoveRun select_mover(DType destination, DType source) {
  return visit_dtype(destination, [source]<class To>(To) {
    return visit_dtype(source, []<class From>(From) -> MoveRun {
      if constexpr (std::is_same_v<To, From>) {
        return copy_run<sizeof(To)>;
      } else {
        return convert_run<To, From>;
      }
    });
  });
}

struct TransformJob {
  sdk::Transform transform;
  MoveRun move_run = select_mover(transform.destination.dtype, transform.source.dtype);
  std::byte* destination = pointer_to(transform.destination.address);
  const std::byte* source = pointer_to(transform.source.address);

  void operator()(Workers& workers) const {
    const std::uint64_t count = transform.element_count();
    const std::uint64_t step = bytes_per_task / size_of(transform.destination.dtype);
    workers.for_each(divide_up(count, step), [&](std::uint64_t task, std::byte*) {
      move(task * step, std::min(count, (task + 1) * step));
    });
  }

  /// The elements from `begin` up to `end`, counted with the last axis fastest.
  void move(std::uint64_t begin, std::uint64_t end) const {
    const auto* from = source ? source : reinterpret_cast<const std::byte*>(&transform.fill_bits);
    const std::uint64_t last = transform.rank - 1;
    const std::uint64_t width = transform.shape[last];
    while (begin < end) {
      const std::uint64_t count = std::min(end - begin, width - begin % width);
      move_run(destination + offset_of(transform.destination, begin),
               transform.destination.strides[last], from + offset_of(transform.source, begin),
               transform.source.strides[last], count);
      begin += count;
    }
  }

  [[nodiscard]] std::uint64_t offset_of(const sdk::Strided& view, std::uint64_t index) const {
    std::uint64_t elements = 0;
    for (std::uint64_t axis = transform.rank - 1; axis > 0; --axis) {
      elements += index % transform.shape[axis] * view.strides[axis];
      index /= transform.shape[axis];
    }
    return (elements + index * view.strides[0]) * size_of(view.dtype);
  }
};

/// Where the source's neighbours lie along another axis than the last. Each square is read along
/// that axis into the thread's workspace, and written from there along the last.
class TranspositionJob {
 public:
  TranspositionJob(const sdk::Transform& transform, std::uint64_t axis)
      : squares_{transform},
        height_(transform.shape[axis]),
        width_(transform.shape[last_]),
        row_step_(transform.destination.strides[axis]),
        axis_(axis) {
    sdk::Transform& squares = squares_.transform;
    for (const std::uint64_t cut : {axis, last_}) {
      squares.shape[cut] = divide_up(squares.shape[cut], side);
      squares.destination.strides[cut] *= side;
      squares.source.strides[cut] *= side;
    }
  }

  void operator()(Workers& workers) const {
    const std::uint64_t count = squares_.transform.element_count(), step = 8;
    workers.for_each(divide_up(count, step), [&](std::uint64_t task, std::byte* workspace) {
      for (std::uint64_t square = task * step; square < std::min(count, (task + 1) * step);
           ++square) {
        move(square, workspace);
      }
    });
  }

 private:
  void move(std::uint64_t square, std::byte* held) const {
    const auto& [rank, shape, destination, source, fill_bits] = squares_.transform;
    std::uint64_t above = square;
    for (std::uint64_t axis = last_; axis > axis_; --axis) above /= shape[axis];
    const std::uint64_t rows = std::min(side, height_ - above % shape[axis_] * side);
    const std::uint64_t columns = std::min(side, width_ - square % shape[last_] * side);
    const std::uint64_t size = size_of(source.dtype);
    const std::byte* from = squares_.source + squares_.offset_of(source, square);
    std::byte* to = squares_.destination + squares_.offset_of(destination, square);
    for (std::uint64_t column = 0; column < columns; ++column) {
      std::memcpy(held + column * side * size,
                  from + column * (source.strides[last_] / side) * size, rows * size);
    }
    for (std::uint64_t row = 0; row < rows; ++row) {
      squares_.move_run(to + row * row_step_ * size_of(destination.dtype),
                        destination.strides[last_] / side, held + row * size, side, columns);
    }
  }

  TransformJob squares_;  ///< Its elements are the squares.
  std::uint64_t last_ = squares_.transform.rank - 1;
  std::uint64_t height_, width_, row_step_, axis_;
};

}  // namespace

Command transform_command(const sdk::Transform& transform) {
  const std::span strides = std::span{transform.source.strides}.first(transform.rank);
  if (const auto unit = std::ranges::find(strides, 1U);
      !transform.is_fill() && strides.back() > 1 && unit != strides.end()) {
    return TranspositionJob{transform, static_cast<std::uint64_t>(unit - strides.begin())};
  }
  if (!transform.is_fill()) return TransformJob{transform};
  sdk::Transform fill = transform;
  fill.source = {.address = {}, .dtype = transform.destination.dtype, .strides = {}};
  return TransformJob{fill};
}

}  // namespace cubedock::cpu

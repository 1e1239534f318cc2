#include "cpu/transform.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cubedock::cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "a fill reads the low bytes first");

constexpr std::uint64_t bytes_per_task = 512 << 10;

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

  [[nodiscard]] std::uint64_t offset_of(const sdk::Strided& side, std::uint64_t index) const {
    std::uint64_t elements = 0;
    for (std::uint64_t axis = transform.rank - 1; axis > 0; --axis) {
      elements += index % transform.shape[axis] * side.strides[axis];
      index /= transform.shape[axis];
    }
    return (elements + index * side.strides[0]) * size_of(side.dtype);
  }
};

}  // namespace

Command transform_command(const sdk::Transform& transform) {
  if (!transform.is_fill()) return TransformJob{transform};
  sdk::Transform fill = transform;
  fill.source = {.address = {}, .dtype = transform.destination.dtype, .strides = {}};
  return TransformJob{fill};
}

}  // namespace cubedock::cpu

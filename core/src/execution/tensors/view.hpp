// A tensor as the core works on it: a flat value that costs no allocation to derive another from.
#pragma once

#include "memory/block.hpp"

#include <cubedock/plugin.h>
#include <cubedock/tensor.hpp>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cubedock::detail {

using Extents = std::array<std::uint64_t, max_rank>;

/// Every page starts this well aligned, and no kernel needs more.
inline constexpr std::uint64_t max_alignment = 16;

/// Does not keep its block alive.
struct View {
  Block* block = nullptr;    ///< Null where there is no element, or only a layout.
  std::uint64_t offset = 0;  ///< In bytes.
  DType dtype = DType::F32;
  std::size_t rank = 0;
  Extents shape{};
  Extents strides{};

  [[nodiscard]] std::span<const std::uint64_t> extents() const { return {shape.data(), rank}; }
  /// These two saturate.
  [[nodiscard]] std::uint64_t element_count() const;
  /// The bytes from its first element to the end of its last.
  [[nodiscard]] std::uint64_t span() const;
  [[nodiscard]] std::uint64_t dense_size() const { return element_count() * size_of(dtype); }
  [[nodiscard]] bool is_contiguous() const;

  [[nodiscard]] cubedock_address address() const {
    return {block->page->memory.handle, block->offset + offset};
  }

  /// The largest power of two, up to what kernels ask for, that divides its address.
  [[nodiscard]] std::uint64_t alignment() const {
    const std::uint64_t bits = (block != nullptr ? block->offset + offset : offset) | max_alignment;
    return bits & (~bits + 1);
  }

  void set_dense_strides();
  /// Adds an axis of extent 1 before `axis`.
  void insert_axis(std::size_t axis);
  void narrow(std::size_t axis, std::uint64_t begin, std::uint64_t end);
};

/// Checks the layout's rank, strides and size.
[[nodiscard]] View view_of(const TensorLayout& layout, Block* block = nullptr);
/// Throws, naming `role`, for an empty handle.
[[nodiscard]] const View& view_of(const Tensor& tensor, std::string_view role);
[[nodiscard]] View bytes_of(const Buffer& buffer, std::uint64_t offset, std::uint64_t size);
[[nodiscard]] TensorLayout layout_of(const View& view);

/// By NumPy's rules. Throws, naming `role`, where the shapes do not fit.
[[nodiscard]] View broadcast(const View& view, std::span<const std::uint64_t> shape,
                             std::string_view role);

/// Drops axes of extent 1 and joins neighbours that all the views step through as one. The views
/// have one shape. At least one axis remains.
void collapse(std::span<View* const> views);

/// "[2, 3]"
[[nodiscard]] std::string format_shape(std::span<const std::uint64_t> shape);

/// Calls `visit(index)` for each index of the first `rank` axes of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Extents& shape, std::size_t rank, const Visit& visit) {
  for (Extents index{};;) {
    visit(index);
    std::size_t axis = rank;
    for (; axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis) index[axis - 1] = 0;
    if (axis == 0) return;
  }
}

/// The bytes from a view's first element to the one at `index`.
[[nodiscard]] std::uint64_t offset_of(const View& view, const Extents& index);

}  // namespace cubedock::detail

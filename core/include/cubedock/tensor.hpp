#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/dtype.hpp>
#include <cubedock/export.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace cubedock {

namespace detail {
struct TensorState;
}

/// Up to `max_rank` extents, outermost first.
using Shape = std::vector<std::uint64_t>;
/// In elements. Zero repeats an element along its axis.
using Strides = std::vector<std::uint64_t>;

inline constexpr std::size_t max_rank = 8;

/// How a tensor's elements lie in a buffer.
struct TensorLayout {
  DType dtype = DType::F32;
  Shape shape{};
  Strides strides{};         ///< Left empty: row-major with no padding.
  std::uint64_t offset = 0;  ///< In bytes, a multiple of the element size.
};

/// A typed, strided view that keeps its buffer alive. Copies and views share the memory.
class CUBEDOCK_API Tensor {
 public:
  /// No tensor. Only assignment and the test for `bool` apply to it.
  Tensor() = default;
  /// Throws unless every element lies inside the buffer.
  Tensor(Buffer buffer, TensorLayout layout);

  explicit operator bool() const noexcept { return state_ != nullptr; }

  [[nodiscard]] const Buffer& buffer() const;
  [[nodiscard]] const TensorLayout& layout() const;
  [[nodiscard]] DType dtype() const { return layout().dtype; }
  [[nodiscard]] const Shape& shape() const { return layout().shape; }
  [[nodiscard]] const Strides& strides() const { return layout().strides; }
  [[nodiscard]] std::size_t rank() const { return shape().size(); }
  [[nodiscard]] std::uint64_t element_count() const;
  /// Row-major with no padding.
  [[nodiscard]] bool is_contiguous() const;

  /// With the last two axes swapped.
  [[nodiscard]] Tensor transposed() const;
  /// Axis i of the result is axis `axes[i]` of this tensor.
  [[nodiscard]] Tensor permuted(const std::vector<std::size_t>& axes) const;
  /// Indices `begin` up to, not including, `end` along an axis.
  [[nodiscard]] Tensor sliced(std::size_t axis, std::uint64_t begin, std::uint64_t end) const;
  /// Repeated to fill `shape`, by NumPy's rules.
  [[nodiscard]] Tensor broadcast_to(const Shape& shape) const;
  /// The same elements in the same order. Throws where the strides do not allow that as a view.
  [[nodiscard]] Tensor reshaped(const Shape& shape) const;

 private:
  friend detail::Access;
  [[nodiscard]] const detail::TensorState& state() const;

  std::shared_ptr<const detail::TensorState> state_;
};

}  // namespace cubedock

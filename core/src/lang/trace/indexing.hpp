// For the library's own kernels: index arithmetic, with what they know and the language cannot see.
#pragma once

#include <cubedock/lang/tensor.hpp>

#include <span>
#include <vector>

namespace cubedock::lang {

/// `x` is not negative, and at most 2^29 past the size of the launch or of one of its tensors. So
/// it is computed and compared in 32 bits wherever those are small.
[[nodiscard]] Index as_offset(const Index& x);

/// The condition holds until the end of the innermost body, so checks of the same one are left out.
void assume(const Value<>& condition);

/// 0 <= index < extent, in the form that a bounds check has.
[[nodiscard]] Value<> is_within(const Index& index, const Index& extent);

/// The index of an element of that shape, from its position in row-major order. For a position past
/// the end, the first is out of bounds.
[[nodiscard]] std::vector<Index> unravel(const Index& position, const Tensor<>& shape);
/// The same for the first so many axes alone.
[[nodiscard]] std::vector<Index> unravel(const Index& position, const Tensor<>& shape,
                                         std::size_t rank);

/// The same tensor, whose extents are known to equal these. Tensors that share their extents share
/// their bounds checks.
[[nodiscard]] Tensor<> with_extents(const Tensor<>& tensor, std::span<const Index> extents);

/// How a tensor's vectors are accessed. But for `Plain`, the tensor starts on 16 bytes and its last
/// stride is 1, though its rows may start anywhere. A load then reads whole aligned *granules* of
/// up to 16 bytes, and an element of it that lies outside the row has any value.
enum class Vectors : std::uint8_t {
  Plain,
  InPhase,  ///< Each starts on a granule.
  Skewed,   ///< A load takes one more granule, and shifts. A store goes by elements.
};

[[nodiscard]] Tensor<> with_vectors(const Tensor<>& tensor, Vectors vectors);

/// The same tensor, whose accessed elements the cache need not keep.
[[nodiscard]] Tensor<> streamed(const Tensor<>& tensor);

/// The upper half of the product of two u32.
[[nodiscard]] Value<> high_product(const Value<std::uint32_t>& a, const Value<std::uint32_t>& b);

/// As `element_cast` does. The language's own cast would wrap an integer.
[[nodiscard]] Value<> saturating_cast(const Value<>& x, DType dtype);

}  // namespace cubedock::lang

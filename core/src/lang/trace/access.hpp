// From a tensor's indices to an element of memory.
#pragma once

#include "lang/trace/operands.hpp"

namespace cubedock::lang {

struct Location {
  Id is_inside = 0;
  Id index = 0;  ///< As the IR's accesses take it.
};

/// Of the element that lies `along` further on the last axis.
[[nodiscard]] Location locate(Trace& trace, const Place& place, std::size_t along = 0);

[[nodiscard]] Place place_of(const Tensor<>& tensor, std::span<const Operand> indices,
                             std::size_t width = 1);

/// Whether `count` elements from the place on, which are a power of two up to 16 bytes, can be
/// moved as one along `axis`, if they are in bounds. A negative axis counts from the last.
[[nodiscard]] Id is_aligned(Trace& trace, const Place& place, int axis, std::size_t count);

/// `when`, for a condition in the IR.
void branch(Id condition, const Body& then, const Body& otherwise = {});

}  // namespace cubedock::lang

#include "execution/tensors/view.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <cubedock/layout_policy.hpp>
#include <cubedock/stream.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace cubedock {

using namespace detail;

namespace {

/// What vector loads and the tensor copy engines need.
constexpr std::uint64_t least_row_alignment = 16;
/// A cache line, and the widest row that the tensor copy engine loads at once.
constexpr std::uint64_t most_row_alignment = 128;
/// Alignment beyond the least is taken only while it pads a row by under this part of it.
constexpr std::uint64_t padding_divisor = 8;

Strides dense_strides(DType dtype, const Shape& shape) {
  return layout_of(view_of({dtype, shape})).strides;
}

/// With the padding after its last row.
std::uint64_t padded_size(const View& view) {
  std::uint64_t size = view.span();
  for (std::size_t axis = 0; axis < view.rank && size != 0; ++axis) {
    size = std::max(
        size, saturating_multiply(view.shape[axis] * size_of(view.dtype), view.strides[axis]));
  }
  return size;
}

void check_alignment(std::string_view name, std::uint64_t alignment) {
  if (!std::has_single_bit(alignment) || alignment > max_size) {
    reject("a layout policy's {} is a power of two, not {}", name, alignment);
  }
}

}  // namespace

MemoryLayoutPolicy::MemoryLayoutPolicy(std::uint64_t alignment) : alignment_(alignment) {
  check_alignment("alignment", alignment);
}

MemoryLayoutPolicy::~MemoryLayoutPolicy() = default;

MemoryPlan MemoryLayoutPolicy::plan(const std::vector<TensorDescriptor>& descriptors) const {
  MemoryPlan plan;
  for (const TensorDescriptor& descriptor : descriptors) {
    const View view = view_of({descriptor.dtype, descriptor.shape, strides(descriptor),
                               align_up(plan.size, size_of(descriptor.dtype))});
    plan.layouts.push_back(layout_of(view));
    plan.size = view.offset + align_up(std::min(padded_size(view), max_size + 1), alignment_);
    if (plan.size > max_size) reject("the tensors are too large: the limit is 2^60 bytes");
  }
  return plan;
}

TensorGroup MemoryLayoutPolicy::apply(const Stream& stream,
                                      const std::vector<TensorDescriptor>& descriptors,
                                      Lifetime lifetime) const {
  MemoryPlan planned = plan(descriptors);
  TensorGroup group{stream.allocate(planned.size, lifetime)};
  for (TensorLayout& layout : planned.layouts)
    group.views.emplace_back(group.base, std::move(layout));
  return group;
}

Strides ContiguousMemoryLayoutPolicy::strides(const TensorDescriptor& descriptor) const {
  return dense_strides(descriptor.dtype, descriptor.shape);
}

PitchedMemoryLayoutPolicy::PitchedMemoryLayoutPolicy(std::uint64_t alignment,
                                                     std::optional<std::uint64_t> pitch_alignment)
    : MemoryLayoutPolicy(alignment), pitch_alignment_(pitch_alignment) {
  if (pitch_alignment) check_alignment("pitch_alignment", *pitch_alignment);
}

Strides PitchedMemoryLayoutPolicy::strides(const TensorDescriptor& descriptor) const {
  Strides dense = dense_strides(descriptor.dtype, descriptor.shape);
  if (dense.size() < 2 || descriptor.shape.back() <= 1) return dense;

  const std::uint64_t element = size_of(descriptor.dtype);
  const std::uint64_t row = std::min(descriptor.shape.back(), max_size) * element;
  const std::uint64_t row_alignment = pitch_alignment_.value_or(
      std::max(least_row_alignment,
               std::min({std::bit_floor(row / padding_divisor), most_row_alignment, alignment()})));
  Shape padded = descriptor.shape;
  padded.back() = align_up(row, row_alignment) / element;
  return padded == descriptor.shape ? dense : dense_strides(descriptor.dtype, padded);
}

}  // namespace cubedock

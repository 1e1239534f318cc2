#include "execution/tensors/view.hpp"

#include "execution/tensors/tensor_state.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace cubedock::detail {
namespace {

void check_rank(std::size_t rank) {
  if (rank > max_rank) reject("a tensor has at most {} axes, not {}", max_rank, rank);
}

}  // namespace

std::uint64_t View::element_count() const {
  return std::accumulate(shape.begin(), shape.begin() + rank, std::uint64_t{1},
                         saturating_multiply);
}

std::uint64_t View::span() const {
  std::uint64_t elements = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 0) return 0;
    elements = saturating_add(elements, saturating_multiply(shape[axis] - 1, strides[axis]));
  }
  return saturating_multiply(elements, size_of(dtype));
}

bool View::is_contiguous() const {
  std::uint64_t expected = 1;
  for (std::size_t axis = rank; axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return element_count() == 0;
  }
  return true;
}

void View::set_dense_strides() {
  std::uint64_t stride = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    strides[axis] = stride;
    stride = saturating_multiply(stride, std::max<std::uint64_t>(shape[axis], 1));
  }
}

void View::insert_axis(std::size_t axis) {
  check_rank(rank + 1);
  for (std::size_t moved = rank++; moved > axis; --moved) {
    shape[moved] = shape[moved - 1];
    strides[moved] = strides[moved - 1];
  }
  shape[axis] = 1;
  strides[axis] = 0;
}

void View::narrow(std::size_t axis, std::uint64_t begin, std::uint64_t end) {
  shape[axis] = end - begin;
  if (element_count() != 0) offset += begin * strides[axis] * size_of(dtype);
}

View view_of(const TensorLayout& layout, Block* block) {
  check_rank(layout.shape.size());
  if (!layout.strides.empty() && layout.strides.size() != layout.shape.size()) {
    reject("the strides {} do not go with the shape {}", format_shape(layout.strides),
           format_shape(layout.shape));
  }
  if (layout.offset % size_of(layout.dtype) != 0) {
    reject("a {} tensor cannot start at byte {}", to_string(layout.dtype), layout.offset);
  }
  View view{block, layout.offset, layout.dtype, layout.shape.size()};
  std::ranges::copy(layout.shape, view.shape.begin());
  std::ranges::copy(layout.strides, view.strides.begin());
  if (layout.strides.empty()) view.set_dense_strides();
  if (saturating_multiply(view.element_count(), size_of(view.dtype)) > max_size ||
      saturating_add(view.span(), view.offset) > max_size) {
    reject("a {} tensor of shape {} is too large: the limit is 2^60 bytes", to_string(view.dtype),
           format_shape(layout.shape));
  }
  return view;
}

const View& view_of(const Tensor& tensor, std::string_view role) {
  if (!tensor) reject("{} is an empty handle, not a tensor", role);
  return *view_or_null(tensor);
}

View bytes_of(const Buffer& buffer, std::uint64_t offset, std::uint64_t size) {
  if (saturating_add(offset, size) > buffer.size()) {
    reject("{} bytes from offset {} do not fit a buffer of {} bytes", size, offset, buffer.size());
  }
  return {Access::block(buffer), offset, DType::I8, 1, {size}, {1}};
}

TensorLayout layout_of(const View& view) {
  return {view.dtype,
          {view.shape.begin(), view.shape.begin() + view.rank},
          {view.strides.begin(), view.strides.begin() + view.rank},
          view.offset};
}

View broadcast(const View& view, std::span<const std::uint64_t> shape, std::string_view role) {
  check_rank(shape.size());
  View result{view.block, view.offset, view.dtype, shape.size()};
  std::ranges::copy(shape, result.shape.begin());
  bool fits = view.rank <= result.rank;
  for (std::size_t axis = 0; fits && axis < view.rank; ++axis) {
    const std::size_t target = result.rank - view.rank + axis;
    if (view.shape[axis] == 1) continue;
    fits = view.shape[axis] == shape[target];
    result.strides[target] = view.strides[axis];
  }
  if (!fits) {
    reject("{} has shape {}, which does not broadcast to {}", role, format_shape(view.extents()),
           format_shape(shape));
  }
  return result;
}

void collapse(std::span<View* const> views) {
  const std::size_t rank = views.front()->rank;
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::uint64_t extent = views.front()->shape[axis];
    if (extent == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(views, [&](const View* view) {
                         return view->strides[kept - 1] == view->strides[axis] * extent;
                       });
    if (!joins) ++kept;
    for (View* view : views) {
      view->shape[kept - 1] = joins ? view->shape[kept - 1] * extent : extent;
      view->strides[kept - 1] = view->strides[axis];
    }
  }
  for (View* view : views) {
    view->rank = kept;
    if (kept == 0) {
      view->insert_axis(0);
      view->strides[0] = 1;
    }
  }
}

std::string format_shape(std::span<const std::uint64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::uint64_t offset_of(const View& view, const Extents& index) {
  return size_of(view.dtype) * std::inner_product(index.begin(), index.begin() + view.rank,
                                                  view.strides.begin(), std::uint64_t{0});
}

}  // namespace cubedock::detail

#include "execution/tensors/tensor_state.hpp"
#include "execution/tensors/view.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/tensor.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace cubedock {

using namespace detail;

namespace {

constexpr std::string_view role = "the tensor";

std::vector<std::size_t> axes_in_order(std::size_t rank) {
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

Tensor::Tensor(Buffer buffer, TensorLayout layout) {
  const View view = view_of(layout, Access::block(buffer));
  if (view.span() != 0 && view.offset + view.span() > buffer.size()) {
    reject("a {} tensor of shape {} at byte {} ends at byte {}, and its buffer has {}",
           to_string(view.dtype), format_shape(view.extents()), view.offset,
           view.offset + view.span(), buffer.size());
  }
  if (view.block != nullptr && view.block->offset % size_of(view.dtype) != 0) {
    reject("a {} tensor cannot lie in memory that is not aligned to {} bytes",
           to_string(view.dtype), size_of(view.dtype));
  }
  layout.strides.assign(view.strides.begin(), view.strides.begin() + view.rank);
  state_ =
      std::make_shared<const TensorState>(TensorState{std::move(buffer), std::move(layout), view});
}

const TensorState& Tensor::state() const {
  if (!state_) reject("this handle holds no tensor");
  return *state_;
}

const Buffer& Tensor::buffer() const { return state().buffer; }

const TensorLayout& Tensor::layout() const { return state().layout; }

std::uint64_t Tensor::element_count() const { return view_of(*this, role).element_count(); }

bool Tensor::is_contiguous() const { return view_of(*this, role).is_contiguous(); }

Tensor Tensor::transposed() const {
  if (rank() < 2) reject("cannot transpose shape {}: it takes two axes", format_shape(shape()));
  std::vector<std::size_t> axes = axes_in_order(rank());
  std::swap(axes[rank() - 2], axes[rank() - 1]);
  return permuted(axes);
}

Tensor Tensor::permuted(const std::vector<std::size_t>& axes) const {
  if (!std::ranges::is_permutation(axes, axes_in_order(rank()))) {
    reject("{} is not an order of the axes of shape {}",
           format_shape(Shape{axes.begin(), axes.end()}), format_shape(shape()));
  }
  TensorLayout result = layout();
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    result.shape[axis] = shape()[axes[axis]];
    result.strides[axis] = strides()[axes[axis]];
  }
  return {buffer(), std::move(result)};
}

Tensor Tensor::sliced(std::size_t axis, std::uint64_t begin, std::uint64_t end) const {
  View view = view_of(*this, role);
  if (axis >= view.rank || begin > end || end > view.shape[axis]) {
    reject("cannot slice {} to {} along axis {} of shape {}", begin, end, axis,
           format_shape(shape()));
  }
  view.narrow(axis, begin, end);
  return {buffer(), layout_of(view)};
}

Tensor Tensor::broadcast_to(const Shape& new_shape) const {
  return {buffer(), layout_of(broadcast(view_of(*this, role), new_shape, role))};
}

Tensor Tensor::reshaped(const Shape& new_shape) const {
  View runs = view_of(*this, role);
  View result = view_of({dtype(), new_shape, {}, runs.offset});
  const auto refuse = [&](std::string_view cause) {
    reject("cannot reshape {} to {}: {}", format_shape(shape()), format_shape(new_shape), cause);
  };
  if (result.element_count() != runs.element_count()) refuse("the element counts differ");
  if (result.element_count() == 0) return {buffer(), layout_of(result)};

  // From the innermost axis outwards, each new axis takes a part of one evenly spaced run.
  collapse(std::array{&runs});
  std::size_t run = runs.rank - 1;
  for (std::size_t axis = result.rank; axis-- > 0;) {
    if (runs.shape[run] == 1 && run > 0) --run;
    if (runs.shape[run] % result.shape[axis] != 0) {
      refuse(fmt::format("its strides {} do not allow that; copy it to a contiguous tensor first",
                         format_shape(strides())));
    }
    result.strides[axis] = runs.strides[run];
    runs.strides[run] *= result.shape[axis];
    runs.shape[run] /= result.shape[axis];
  }
  return {buffer(), layout_of(result)};
}

}  // namespace cubedock

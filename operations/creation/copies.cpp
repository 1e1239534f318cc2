// `astype`, `concat` and `stack`, which are the stream's own copies.
#include "execution/tensors/copy.hpp"
#include "execution/tensors/overlap.hpp"
#include "formula/typing.hpp"
#include "operation/calling.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/creation.hpp>

namespace cubedock {
namespace operations::creation {
namespace {

using namespace detail;

enum class Along : std::uint8_t { OwnAxis, NewAxis };

/// Tensors that lie end to end along an axis. The caller keeps them alive.
class Join {
 public:
  Join(Along along, const std::vector<Tensor>& tensors, int axis)
      : name_(along == Along::NewAxis ? "stack" : "concat") {
    if (tensors.empty()) reject("{} takes at least one tensor", name_);
    const View& first = view_of(tensors.front(), "a tensor to join");
    const std::size_t rank = first.rank + (along == Along::NewAxis ? 1 : 0);
    if (rank > max_rank) reject("{}: a tensor has up to {} axes", name_, max_rank);
    axis_ = axis_of(name_, axis, rank);
    dtype_ = first.dtype;

    std::uint64_t length = 0;
    for (const Tensor& tensor : tensors) {
      View part = view_of(tensor, "a tensor to join");
      Shape matched = tensor.shape();
      if (along == Along::OwnAxis && part.rank == rank) matched[axis_] = first.shape[axis_];
      if (matched != tensors.front().shape()) {
        reject("{}: the shapes {} and {} do not join along axis {}", name_,
               format_shape(first.extents()), format_shape(part.extents()), axis_);
      }
      if (along == Along::NewAxis) part.insert_axis(axis_);
      if (__builtin_add_overflow(length, part.shape[axis_], &length)) {
        reject("{}: the result is too large", name_);
      }
      dtype_ = result_type(dtype_, part.dtype);
      parts_.push_back(part);
    }
    shape_ = shape_of(parts_.front());
    shape_[axis_] = length;
  }

  [[nodiscard]] Tensor result(const Stream& stream) const {
    Tensor y = stream.allocate(dtype_, shape_);
    write(stream, y);
    return y;
  }

  void write(const Stream& stream, const Tensor& y) const {
    StreamState& state = *Access::state(stream);
    const View& whole = view_of(y, "the result");
    check_result_shape(name_, whole, shape_);
    formula::check_stored_type(name_, whole.dtype, dtype_);
    check_writable(state, whole, fmt::format("{}: the result", name_));

    // What lies in the result, but not yet in its own place, is set aside before anything moves.
    std::vector<Tensor> set_aside;
    std::vector<std::pair<View, View>> moves;
    std::uint64_t end = 0;
    for (const View& part : parts_) {
      if (part.element_count() == 0) continue;
      View place = whole, source = part;
      place.narrow(axis_, end, end + part.shape[axis_]);
      end += part.shape[axis_];
      if (overlap(whole, part) && !same_elements(place, part)) {
        source = view_of(set_aside.emplace_back(stream.allocate(part.dtype, shape_of(part))), "");
        copy(state, source, part);
      }
      moves.emplace_back(place, source);
    }
    for (const auto& [place, source] : moves) copy(state, place, source);
  }

 private:
  std::string_view name_;
  std::size_t axis_;
  DType dtype_;
  Shape shape_;
  std::vector<View> parts_;  ///< With the result's rank.
};

}  // namespace
}  // namespace operations::creation

using operations::creation::Along;
using operations::creation::Join;

Tensor astype(const Stream& stream, const Tensor& x, DType dtype) {
  Tensor y = stream.allocate(dtype, detail::shape_of(detail::view_of(x, "astype: x")));
  stream.copy(y, x);
  return y;
}

Tensor concat(const Stream& stream, const std::vector<Tensor>& tensors,
              const JoinOptions& options) {
  return Join{Along::OwnAxis, tensors, options.axis}.result(stream);
}

void concat_into(const Stream& stream, const Tensor& y, const std::vector<Tensor>& tensors,
                 const JoinOptions& options) {
  Join{Along::OwnAxis, tensors, options.axis}.write(stream, y);
}

Tensor stack(const Stream& stream, const std::vector<Tensor>& tensors, const JoinOptions& options) {
  return Join{Along::NewAxis, tensors, options.axis}.result(stream);
}

void stack_into(const Stream& stream, const Tensor& y, const std::vector<Tensor>& tensors,
                const JoinOptions& options) {
  Join{Along::NewAxis, tensors, options.axis}.write(stream, y);
}

}  // namespace cubedock

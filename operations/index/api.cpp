// The functions of <cubedock/index.hpp>.
#include "execution/tensors/overlap.hpp"
#include "operation/calling.hpp"
#include "operations/index/index.hpp"
#include "support/fail.hpp"

#include <cubedock/index.hpp>

#include <bit>
#include <cmath>

namespace cubedock {
namespace {

using operations::index::Function;

/// A call that still lacks its dense operand.
class IndexCall {
 public:
  IndexCall(Function function, const Tensor& x, const Tensor& indices, std::optional<int> axis)
      : x_(detail::view_of(x, "x")),
        indices_(detail::view_of(indices, "the tensor of indices")),
        settings_{function} {
    if (axis) settings_.first_axis = detail::axis_of(settings_.name(), *axis, x_.rank);
    if (!axis) settings_.axis_count = x_.rank;
  }

  [[nodiscard]] Tensor take(const Stream& stream) const {
    Tensor y = stream.allocate(x_.dtype, shape_of(settings_.dense_shape(x_, indices_)));
    move(stream, y);
    return y;
  }

  void move(const Stream& stream, const Tensor& dense) const { run(stream, x_, dense, nullptr, 0); }

  void add(const Stream& stream, const Tensor& y, const Tensor& source, double alpha) const {
    if (!is_float(x_.dtype) && !(alpha == std::trunc(alpha) && std::abs(alpha) < 0x1p63)) {
      detail::reject("index_add: x is {}, so alpha must be an integer, and not {}",
                     to_string(x_.dtype), alpha);
    }
    const detail::View& result = detail::view_of(y, "the result");
    const bool is_in_place = result.element_count() != 0 && same_elements(result, x_);
    run(stream, result, source, is_in_place ? nullptr : &x_, alpha);
  }

 private:
  void run(const Stream& stream, const detail::View& table, const Tensor& dense,
           const detail::View* start, detail::Scalar alpha) const {
    const std::span<const detail::Role> roles = roles_of(settings_.function);
    const detail::View& view = detail::view_of(dense, roles[operations::index::Dense].name);
    const auto setting = std::bit_cast<std::uint64_t>(settings_);
    detail::run(stream, {operations::index::operation(),
                         roles,
                         std::array{&table, &view, &indices_, start},
                         {&setting, 1},
                         {&alpha, 1}});
  }

  const detail::View &x_, &indices_;
  operations::index::Settings settings_;
};

}  // namespace

Tensor take(const Stream& stream, const Tensor& x, const Tensor& indices,
            const TakeOptions& options) {
  return IndexCall{Function::Take, x, indices, options.axis}.take(stream);
}

void take_into(const Stream& stream, const Tensor& y, const Tensor& x, const Tensor& indices,
               const TakeOptions& options) {
  IndexCall{Function::Take, x, indices, options.axis}.move(stream, y);
}

void put(const Stream& stream, const Tensor& x, const Tensor& indices, const Tensor& values,
         const TakeOptions& options) {
  IndexCall{Function::Put, x, indices, options.axis}.move(stream, values);
}

Tensor take_along_axis(const Stream& stream, const Tensor& x, const Tensor& indices,
                       const AlongAxisOptions& options) {
  return IndexCall{Function::TakeAlongAxis, x, indices, options.axis}.take(stream);
}

void take_along_axis_into(const Stream& stream, const Tensor& y, const Tensor& x,
                          const Tensor& indices, const AlongAxisOptions& options) {
  IndexCall{Function::TakeAlongAxis, x, indices, options.axis}.move(stream, y);
}

Tensor index_add(const Stream& stream, const Tensor& x, const Tensor& indices, const Tensor& source,
                 const IndexAddOptions& options) {
  const IndexCall call{Function::IndexAdd, x, indices, options.axis};
  Tensor y = stream.allocate(x.dtype(), x.shape());
  call.add(stream, y, source, options.alpha);
  return y;
}

void index_add_into(const Stream& stream, const Tensor& y, const Tensor& x, const Tensor& indices,
                    const Tensor& source, const IndexAddOptions& options) {
  IndexCall{Function::IndexAdd, x, indices, options.axis}.add(stream, y, source, options.alpha);
}

}  // namespace cubedock

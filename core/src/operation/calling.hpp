// What the public functions of operations share. `name` is the function's, for messages.
#pragma once

#include "operation/call.hpp"

#include <cubedock/number.hpp>
#include <cubedock/stream.hpp>

namespace cubedock::detail {

/// Checks the call, looks up its plan, orders it and launches it.
void run(const Stream& stream, const Call& call);

/// A negative axis counts from the last.
[[nodiscard]] std::size_t axis_of(std::string_view name, int axis, std::size_t rank);

/// The shape that the views broadcast to, as a view with no more than that. Null ones do not count.
[[nodiscard]] View common_shape(std::string_view name, std::span<const View* const> views);

/// Throws unless a result that was passed in has that shape.
void check_result_shape(std::string_view name, const View& result,
                        std::span<const std::uint64_t> shape);

[[nodiscard]] inline Shape shape_of(const View& view) {
  return {view.extents().begin(), view.extents().end()};
}

[[nodiscard]] inline Scalar scalar_of(const TensorOrNumber& operand) {
  if (const auto* real = std::get_if<double>(&operand.number)) return *real;
  return std::visit([](auto whole) { return static_cast<std::int64_t>(whole); }, operand.number);
}

}  // namespace cubedock::detail

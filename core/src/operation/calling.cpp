#include "operation/calling.hpp"

#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::detail {

void run(const Stream& stream, const Call& call) {
  StreamState& state = *Access::state(stream);
  device_of(state).planner.run(state, call);
}

std::size_t axis_of(std::string_view name, int axis, std::size_t rank) {
  const auto count = static_cast<int>(rank);
  if (axis < -count || axis >= count)
    reject("{}: a tensor of rank {} has no axis {}", name, rank, axis);
  return axis < 0 ? axis + count : axis;
}

View common_shape(std::string_view name, std::span<const View* const> views) {
  View common;
  for (const View* view : views) {
    if (view == nullptr) continue;
    while (common.rank < view->rank) common.insert_axis(0);
    for (std::size_t axis = 0; axis < view->rank; ++axis) {
      std::uint64_t& extent = common.shape[common.rank - view->rank + axis];
      if (extent == 1) extent = view->shape[axis];
      if (view->shape[axis] == extent || view->shape[axis] == 1) continue;
      std::vector<std::string> shapes;
      for (const View* each : views) {
        if (each != nullptr) shapes.push_back(format_shape(each->extents()));
      }
      reject("{}: the shapes {} do not broadcast", name, fmt::join(shapes, " and "));
    }
  }
  return common;
}

void check_result_shape(std::string_view name, const View& result,
                        std::span<const std::uint64_t> shape) {
  if (std::ranges::equal(result.extents(), shape)) return;
  reject("{}: the result has shape {}, and the tensor for it {}", name, format_shape(shape),
         format_shape(result.extents()));
}

}  // namespace cubedock::detail

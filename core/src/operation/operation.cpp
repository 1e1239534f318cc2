#include "operation/operation.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace cubedock::detail {

double Problem::trial_value(std::size_t operand, double drawn) const {
  return is_integer(layouts[operand].value().dtype) ? std::floor(17 * drawn) - 8 : 2 * drawn - 1;
}

bool is_integer(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) { return std::is_integral_v<T>; });
}

std::vector<std::optional<View>> layouts_of(const Call& call) {
  std::vector<std::optional<View>> layouts(call.operands.size());
  for (std::size_t operand = 0; operand < layouts.size(); ++operand) {
    const View* view = call.operands[operand];
    if (view == nullptr) continue;
    layouts[operand] =
        View{nullptr, view->alignment(), view->dtype, view->rank, view->shape, view->strides};
  }
  return layouts;
}

bool agree(const KernelVariant& variant, const KernelRequest& request) {
  return (request.kernel.empty() || variant.kernel == request.kernel) &&
         std::ranges::includes(variant.params, request.params);
}

}  // namespace cubedock::detail

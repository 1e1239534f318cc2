#include "operation/operation.hpp"

#include "operation/portable.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::detail {

std::vector<PortableVariant> Problem::portable_variants(const Driver&) const { return {}; }

std::vector<KernelVariant> Problem::variants(const DeviceContext&, const KernelRequest&) const {
  return {};
}

std::unique_ptr<Plan> Problem::create_plan(const DeviceContext&,
                                           const KernelVariant& variant) const {
  fail(ErrorCode::Internal, "{} lists the kernel '{}', but has no plan for it", operation.info.name,
       variant.kernel);
}

double Problem::trial_value(std::size_t operand, double drawn) const {
  const DType dtype = layouts[operand].value().dtype;
  if (dtype == DType::Bool) return std::round(drawn);
  return is_integer(dtype) ? std::floor(17 * drawn) - 8 : 2 * drawn - 1;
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

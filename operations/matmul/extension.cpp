#include "operations/matmul/extension.hpp"

#include "operation/extension.hpp"
#include "operation/kernel_set.hpp"
#include "operations/matmul/lowering.hpp"

#include <functional>
#include <utility>

namespace cubedock::operations::matmul {
namespace {

using detail::AbiRequest;

class PluginPlan final : public Plan {
 public:
  PluginPlan(const Driver& driver, Owned<cubedock_matmul_plan> handle, bool is_transposed)
      : driver_(driver), handle_(std::move(handle)), is_transposed_(is_transposed) {}

  void launch(const Launch& launch) const override {
    const std::span<const cubedock_address> at = launch.operands;
    cubedock_matmul_arguments arguments{sizeof arguments,
                                        std::get<double>(launch.scalars[Alpha]),
                                        std::get<double>(launch.scalars[Beta]),
                                        at[A],
                                        at[B],
                                        at[C],
                                        at[D],
                                        at[Bias],
                                        at[ScaleA],
                                        at[ScaleB],
                                        launch.scratch};
    if (is_transposed_) {
      std::swap(arguments.a, arguments.b);
      std::swap(arguments.scale_a, arguments.scale_b);
    }
    driver_.call("run a matmul", launch.command.slots.matmul, launch.command.stream, handle_.get(),
                 &arguments);
    // A guest would keep a plan for each shape, and only a list of commands needs them.
    if (!launch.stream.guest_allocator()) launch.stream.keep_in_graph(launch.command, handle_);
  }

 private:
  const Driver& driver_;
  std::shared_ptr<cubedock_matmul_plan> handle_;
  bool is_transposed_;
};

}  // namespace

PluginProblem::PluginProblem(const cubedock_matmul_problem& given)
    : abi(given), is_transposed(given.m > 1 && given.d.column_stride > given.d.row_stride) {
  if (!is_transposed) return;
  std::swap(abi.m, abi.n);
  std::swap(abi.a, abi.b);
  std::swap(abi.scale_a, abi.scale_b);
  for (const auto member : matrix_of) {
    std::swap((abi.*member).row_stride, (abi.*member).column_stride);
  }
}

std::vector<KernelInfo> plugin_kernels(const Driver& driver) {
  if (!driver.matmul) return {};
  auto kernels = detail::read_kernels(std::bind_front(driver.matmul->kernel, driver.device()));
  for (KernelInfo& kernel : kernels) {
    std::erase_if(kernel.dtypes,
                  [](DType dtype) { return std::ranges::count(product_dtypes, dtype) == 0; });
  }
  return kernels;
}

std::vector<KernelVariant> plugin_variants(const Driver& driver, const PluginProblem& problem,
                                           const KernelRequest& request,
                                           std::string_view description) {
  return detail::read_variants(
      driver, request, description,
      std::bind_front(driver.matmul->variants, driver.device(), &problem.abi));
}

std::unique_ptr<Plan> create_plugin_plan(const Driver& driver, const PluginProblem& problem,
                                         const KernelVariant& variant) {
  const AbiRequest request{variant.kernel, variant.params};
  return std::make_unique<PluginPlan>(
      driver,
      driver.create("prepare " + describe(variant), driver.matmul->destroy_plan,
                    driver.matmul->create_plan, driver.device(), &problem.abi, &request.abi),
      problem.is_transposed);
}

}  // namespace cubedock::operations::matmul

#include "operations/matmul/extension.hpp"

#include "operation/kernel_set.hpp"
#include "operations/matmul/lowering.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <fmt/format.h>

#include <utility>

namespace cubedock::operations::matmul {
namespace {

using sdk::detail::current;
using sdk::detail::from_abi;

/// The ABI's form of a kernel and parameters, which it points into.
struct AbiRequest {
  AbiRequest(const std::string& kernel, const Parameters& params)
      : entries(sdk::detail::to_abi(params)),
        abi{sizeof abi, kernel.c_str(), entries.data(), entries.size(), 0, 0} {}

  std::vector<cubedock_parameter> entries;
  cubedock_matmul_variant abi;
};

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
    launch.stream.keep_in_graph(launch.command, handle_);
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
  std::vector<KernelInfo> kernels;
  if (!driver.matmul) return kernels;
  while (const auto* given = driver.matmul->kernel(driver.device(), kernels.size())) {
    const cubedock_matmul_kernel kernel = current(given);
    KernelInfo& info = kernels.emplace_back();
    info.name = kernel.name != nullptr ? kernel.name : "";
    info.description = kernel.description != nullptr ? kernel.description : "";
    info.params = from_abi(kernel.params, kernel.param_count);
    for (const DType dtype : product_dtypes) {
      if ((kernel.input_dtypes >> static_cast<unsigned>(dtype) & 1) != 0) {
        info.dtypes.push_back(dtype);
      }
    }
  }
  return kernels;
}

std::vector<KernelVariant> plugin_variants(const Driver& driver, const PluginProblem& problem,
                                           const KernelRequest& request,
                                           std::string_view description) {
  std::vector<KernelVariant> found;
  const auto add = [](void* context, const cubedock_matmul_variant* given) {
    const cubedock_matmul_variant variant = current(given);
    static_cast<std::vector<KernelVariant>*>(context)->push_back(
        {variant.kernel, from_abi(variant.params, variant.param_count), variant.estimated_seconds,
         variant.scratch_size});
  };
  const bool is_named = !request.kernel.empty();
  const AbiRequest wanted{request.kernel, request.params};
  const std::string subject = is_named ? fmt::format("kernel '{}'", request.kernel) : "any kernel";
  driver.call(fmt::format("run {} on {}", subject, description), driver.matmul->variants,
              driver.device(), &problem.abi, is_named ? &wanted.abi : nullptr, +add, &found);
  return found;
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

#include "operation/extension.hpp"

#include "execution/streams/command_list.hpp"
#include "operation/kernel_set.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

using sdk::detail::current;

std::optional<cubedock_operation_extension> find_table(const DeviceContext& device,
                                                       const Operation& operation) {
  const Driver& driver = device.driver;
  const std::string name = extension_name(operation.info);
  const void* given = driver.table.extension(driver.device(), name.c_str());
  if (given == nullptr) return std::nullopt;
  const auto table = current(static_cast<const cubedock_operation_extension*>(given));
  if (table.kernel && table.variants && table.create_plan && table.destroy_plan && table.run) {
    return table;
  }
  device.settings.log(LogLevel::Warning, "{}: not using {}: its table lacks a slot", driver.id,
                      name);
  return std::nullopt;
}

struct AbiProblem {
  explicit AbiProblem(const ExtensibleProblem& problem)
      : operands(problem.layouts.size()),
        abi{sizeof abi, static_cast<std::uint64_t>(dtype_in(problem.facts)), operands.data(),
            operands.size(), problem.plugin_settings()} {
    for (std::size_t index = 0; index < operands.size(); ++index) {
      const std::optional<View>& layout = problem.layouts[index];
      if (!layout) continue;
      cubedock_operand& operand = operands[index];
      operand.alignment = layout->alignment();
      operand.dtype = static_cast<std::uint64_t>(layout->dtype);
      operand.rank = layout->rank;
      std::copy_n(layout->shape.begin(), layout->rank, operand.shape);
      std::copy_n(layout->strides.begin(), layout->rank, operand.strides);
    }
  }

  std::vector<cubedock_operand> operands;
  cubedock_problem abi;
};

class ExtensionPlan final : public Plan {
 public:
  ExtensionPlan(std::string_view name, RunSlot run, Owned<cubedock_operation_plan> handle)
      : purpose_(fmt::format("run {}", name)), run_(run), handle_(std::move(handle)) {}

  void launch(const Launch& launch) const override {
    boost::container::small_vector<cubedock_scalar, 4> scalars;
    for (const Scalar& scalar : launch.scalars) {
      scalars.push_back(
          std::visit([](auto number) { return std::bit_cast<cubedock_scalar>(number); }, scalar));
    }
    const cubedock_operation_arguments arguments{sizeof arguments,       launch.operands.data(),
                                                 launch.operands.size(), scalars.data(),
                                                 scalars.size(),         launch.scratch};
    if (launch.stream.records_list()) {
      CommandList::add_run(launch.command.stream, run_, handle_.get(), arguments);
    } else {
      launch.stream.driver().call(purpose_, run_, launch.command.stream, handle_.get(), &arguments);
    }
    // A guest would keep a plan for each shape, and only a list of commands needs them.
    if (!launch.stream.guest_allocator()) launch.stream.keep_in_graph(launch.command, handle_);
  }

 private:
  std::string purpose_;
  RunSlot run_;
  std::shared_ptr<cubedock_operation_plan> handle_;
};

}  // namespace

std::vector<KernelInfo> ExtensibleOperation::kernels(const DeviceContext& device) const {
  const auto table = find_table(device, *this);
  if (!table) return {};
  return read_kernels([&](std::uint64_t index) { return table->kernel(table->operation, index); });
}

std::vector<KernelVariant> ExtensibleProblem::variants(const DeviceContext& device,
                                                       const KernelRequest& request) const {
  const auto table = find_table(device, operation).value();
  const AbiProblem problem{*this};
  return read_variants(device.driver, request, facts.describe(),
                       std::bind_front(table.variants, table.operation, &problem.abi));
}

std::unique_ptr<Plan> ExtensibleProblem::create_plan(const DeviceContext& device,
                                                     const KernelVariant& variant) const {
  const auto table = find_table(device, operation).value();
  const AbiProblem problem{*this};
  const AbiRequest request{variant.kernel, variant.params};
  return std::make_unique<ExtensionPlan>(
      operation.info.name, table.run,
      device.driver.create("prepare " + describe(variant), table.destroy_plan, table.create_plan,
                           table.operation, &problem.abi, &request.abi));
}

AbiRequest::AbiRequest(const std::string& kernel, const Parameters& params)
    : entries(sdk::detail::to_abi(params)),
      abi{sizeof abi, kernel.c_str(), entries.data(), entries.size(), 0, 0} {}

std::vector<KernelInfo> read_kernels(
    const std::function<const cubedock_operation_kernel*(std::uint64_t)>& kernel) {
  std::vector<KernelInfo> kernels;
  while (const auto* given = kernel(kernels.size())) {
    const cubedock_operation_kernel own = current(given);
    KernelInfo& info = kernels.emplace_back();
    info.name = own.name != nullptr ? own.name : "";
    info.description = own.description != nullptr ? own.description : "";
    info.params = sdk::detail::from_abi(own.params, own.param_count);
    for (const DType dtype : all_dtypes) {
      if ((own.input_dtypes >> static_cast<unsigned>(dtype) & 1) != 0) info.dtypes.push_back(dtype);
    }
  }
  return kernels;
}

std::vector<KernelVariant> read_variants(const Driver& driver, const KernelRequest& request,
                                         std::string_view description,
                                         const VariantsSlot& variants) {
  std::vector<KernelVariant> found;
  const auto add = [](void* context, const cubedock_operation_variant* given) {
    const cubedock_operation_variant variant = current(given);
    static_cast<std::vector<KernelVariant>*>(context)->push_back(
        {variant.kernel, sdk::detail::from_abi(variant.params, variant.param_count),
         variant.estimated_seconds, variant.scratch_size});
  };
  const bool is_named = !request.kernel.empty();
  const AbiRequest wanted{request.kernel, request.params};
  const std::string subject = is_named ? fmt::format("kernel '{}'", request.kernel) : "any kernel";
  driver.call(fmt::format("run {} on {}", subject, description), std::cref(variants),
              is_named ? &wanted.abi : nullptr, +add, &found);
  return found;
}

}  // namespace cubedock::detail

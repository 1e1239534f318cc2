// A plugin's own kernels for an operation, through the table of <cubedock/plugin_operation.h>.
#pragma once

#include "operation/operation.hpp"

#include <cubedock/plugin_operation.h>

#include <functional>
#include <memory>
#include <vector>

namespace cubedock::detail {

[[nodiscard]] inline std::string extension_name(const OperationInfo& operation) {
  return "cubedock." + std::string{operation.name};
}

/// An operation for which a plugin may have an extension.
class ExtensibleOperation : public Operation {
 public:
  [[nodiscard]] std::vector<KernelInfo> kernels(const DeviceContext& device) const final;

 protected:
  constexpr explicit ExtensibleOperation(OperationInfo own_info) : Operation(own_info) {}
  ~ExtensibleOperation() = default;
};

/// A problem of such an operation. The plugin gets its layouts as the operands, and at each launch
/// the call's scalars.
class ExtensibleProblem : public Problem {
 public:
  using Problem::Problem;

  [[nodiscard]] std::vector<KernelVariant> variants(const DeviceContext& device,
                                                    const KernelRequest& request) const final;
  [[nodiscard]] std::unique_ptr<Plan> create_plan(const DeviceContext& device,
                                                  const KernelVariant& variant) const final;

  /// The struct of the operation's header plugin_NAME.h. It lives as long as the problem.
  [[nodiscard]] virtual const void* plugin_settings() const = 0;
};

// What the older table of plugin.h shares with that one.

/// The ABI's form of a kernel and parameters, which it points into.
struct AbiRequest {
  AbiRequest(const std::string& kernel, const Parameters& params);

  std::vector<cubedock_parameter> entries;
  cubedock_operation_variant abi;
};

/// `kernel` is the slot of that name.
[[nodiscard]] std::vector<KernelInfo> read_kernels(
    const std::function<const cubedock_operation_kernel*(std::uint64_t index)>& kernel);

using AddVariant = void (*)(void* context, const cubedock_operation_variant* variant);
using VariantsSlot = std::function<cubedock_status(const cubedock_operation_variant* request,
                                                   AddVariant, void* context, cubedock_error*)>;

/// `description` names the problem in the plugin's refusal, which is thrown.
[[nodiscard]] std::vector<KernelVariant> read_variants(const Driver& driver,
                                                       const KernelRequest& request,
                                                       std::string_view description,
                                                       const VariantsSlot& variants);

}  // namespace cubedock::detail

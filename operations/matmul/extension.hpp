// A plugin's matmul extension, in the core's types.
#pragma once

#include "operations/matmul/matmul.hpp"

#include <cubedock/plugin.h>

#include <memory>
#include <string_view>
#include <vector>

namespace cubedock::operations::matmul {

/// A problem as the ABI wants it: one whose D is stored by columns becomes Bᵀ × Aᵀ = Dᵀ.
struct PluginProblem {
  explicit PluginProblem(const cubedock_matmul_problem& given);

  cubedock_matmul_problem abi;
  bool is_transposed;
};

/// None where the plugin lacks the extension, which the other two functions need.
[[nodiscard]] std::vector<KernelInfo> plugin_kernels(const Driver& driver);

/// `description` names the problem in the plugin's refusal, which is thrown.
[[nodiscard]] std::vector<KernelVariant> plugin_variants(const Driver& driver,
                                                         const PluginProblem& problem,
                                                         const KernelRequest& request,
                                                         std::string_view description);

[[nodiscard]] std::unique_ptr<Plan> create_plugin_plan(const Driver& driver,
                                                       const PluginProblem& problem,
                                                       const KernelVariant& variant);

}  // namespace cubedock::operations::matmul

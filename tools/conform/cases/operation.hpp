// The cases that all operations with the table of plugin_operation.h share.
#pragma once

#include "cases/cases.hpp"
#include "matmul/host_tensor.hpp"
#include "operation/expected.hpp"

#include <cubedock/plugin_operation.h>

#include <memory>
#include <random>

namespace cubedock::conform {

/// One call, with its operands on the host.
struct OperationCall {
  /// As the plugin gets them.
  [[nodiscard]] std::vector<cubedock_operand> abi_operands() const;

  DType dtype{};
  std::vector<HostTensor> operands{};  ///< The first is the result. An absent one has no bytes.
  std::shared_ptr<const void> settings{};
  std::vector<cubedock_scalar> scalars{};
  std::vector<detail::Expected> expected{};  ///< Of the result, in row-major order
  std::string options{};                     ///< For a report: the settings and the scalars
};

/// Calls of one kind. A plugin may decline any of them.
struct CallFamily {
  std::string name;
  std::string rule;
  std::function<OperationCall(std::mt19937_64& random)> draw;
};

/// Makes OPERATION.FAMILY for each family. OPERATION.graph, OPERATION.refusals and
/// OPERATION.struct_sizes take their calls from the first.
[[nodiscard]] Cases operation_cases(const std::string& operation,
                                    const std::vector<CallFamily>& families);

}  // namespace cubedock::conform

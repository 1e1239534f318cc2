// The sections of the operations. The core works on one general form; the public API also has
// typed structs for matmul's, which are converted here.
#pragma once

#include <cubedock/config.hpp>
#include <cubedock/facts.hpp>

#include <span>

namespace cubedock::detail {

using OperationList = std::span<const OperationInfo* const>;

/// Those that are set, matmul's among them.
[[nodiscard]] OperationConfigs operation_sections(const Config& config);
[[nodiscard]] OperationConfigs operation_sections(const BackendConfig& backend);

[[nodiscard]] OperationConfig general_section(const MatmulConfig& matmul);
[[nodiscard]] MatmulCondition typed_condition(const RuleCondition& when);
[[nodiscard]] MatmulConfig typed_section(const OperationConfig& matmul);

/// For a config or a backend's entry that was read with matmul among its `operations`.
template <class Owner>
void move_matmul_to_its_field(Owner& owner) {
  if (const auto entry = owner.operations.extract("matmul")) {
    owner.matmul = typed_section(entry.mapped());
  }
}

}  // namespace cubedock::detail

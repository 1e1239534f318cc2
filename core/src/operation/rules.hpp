// The config's rules, against a device and a problem's facts.
#pragma once

#include "operation/kernel_set.hpp"

#include <cubedock/config.hpp>

#include <vector>

namespace cubedock::detail {

/// The narrowest condition that the facts meet.
[[nodiscard]] RuleCondition condition_of(const Driver& driver, const Facts& facts);

/// The first rule that matches, or null.
[[nodiscard]] const KernelRule* find_rule(const std::vector<KernelRule>& rules,
                                          const Driver& driver, const Facts& facts);

/// Whether it names a whole variant of a portable kernel, as `tune` writes them, and dense operands
/// with these facts could run that. Which variants there are depends on strides that no fact tells.
[[nodiscard]] bool is_for_dense_operands(const KernelRule& rule, const Problem& problem,
                                         const KernelSet& kernels);

/// Throws where the rule is meant for the device, and asks for what its kernels do not have.
void check_rule(const KernelRule& rule, const Driver& driver, const Operation& operation,
                const KernelSet& kernels);

}  // namespace cubedock::detail

// The kernel of a formula, for any tiling.
#pragma once

#include "formula/kernel_plan.hpp"

#include <cubedock/lang/definition.hpp>

namespace cubedock::formula {

void trace_kernel(const KernelPlan& plan, std::span<const lang::Parameter> arguments);

}  // namespace cubedock::formula

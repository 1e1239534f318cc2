// What the operands of any call must satisfy.
#pragma once

#include "execution/device_context.hpp"
#include "operation/operation.hpp"

namespace cubedock::detail {

/// The checks that depend on addresses, and so are made at every call: each operand is on the
/// device, and overlaps no output.
void check_memory(const DeviceContext& device, const Call& call);

/// Makes the other checks, which hold for all calls that share a plan, and lowers the call.
[[nodiscard]] Lowering check_and_lower(const Call& call);

}  // namespace cubedock::detail

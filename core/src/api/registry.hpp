#pragma once

#include <span>

namespace cubedock::detail {

class Operation;

/// The build generates it from operations/CMakeLists.txt.
[[nodiscard]] std::span<const Operation* const> registered_operations();

}  // namespace cubedock::detail

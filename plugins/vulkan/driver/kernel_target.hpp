#pragma once

#include "driver/adapter.hpp"
#include "driver/survey.hpp"

namespace cubedock::vulkan {

/// What the kernel language may ask of a device. The adapter's float modes and matrices are known.
[[nodiscard]] KernelTarget describe_kernel_target(const Adapter& adapter, const Survey& survey);

}  // namespace cubedock::vulkan

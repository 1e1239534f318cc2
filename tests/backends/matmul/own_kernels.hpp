#pragma once

#include <cubedock/device.hpp>

#include <vector>

namespace cubedock::test {

/// The kernels that a device proposes: its plugin's, or where that has none, the portable one.
[[nodiscard]] inline std::vector<MatmulKernelInfo> own_kernels(const Device& device) {
  std::vector<MatmulKernelInfo> kernels = device.matmul_kernels();
  if (kernels.size() > 1 && kernels.back().name == "portable") kernels.pop_back();
  return kernels;
}

}  // namespace cubedock::test

// The backend for AMD cards. Streams, graphs and the portable kernels are in plugins/cuda_hip.
#include "cuda_hip/backend.hpp"
#include "cuda_hip/exported_device.hpp"
#include "cuda_hip/matmul/kernels.hpp"
#include "matmul/matrix.hpp"

#include <cubedock/plugin.hpp>

namespace cubedock::gpu {
namespace {

class HipDevice final : public ExportedDevice {
 public:
  using ExportedDevice::ExportedDevice;

  [[nodiscard]] sdk::MatmulKernels create_matmul_kernels() override {
    sdk::MatmulKernels kernels = make_plain_kernels(device_);
    add_matrix_kernels(device_, kernels);
    return kernels;
  }
};

}  // namespace
}  // namespace cubedock::gpu

CUBEDOCK_PLUGIN(cubedock::gpu::Backend<cubedock::gpu::HipDevice>, .name = "hip",
                .version = CUBEDOCK_VERSION, .priority = 250)

// The backend for AMD cards. Streams, graphs and the portable kernels are in plugins/cuda_hip.
#include "cuda_hip/backend.hpp"
#include "cuda_hip/device.hpp"
#include "matmul/matrix.hpp"

#include <cubedock/plugin.hpp>

namespace cubedock::gpu {
namespace {

class HipDevice final : public Device {
 public:
  using Device::Device;

  [[nodiscard]] sdk::MatmulKernels create_matmul_kernels() override {
    sdk::MatmulKernels kernels = Device::create_matmul_kernels();
    add_matrix_kernels(*this, kernels);
    return kernels;
  }
};

}  // namespace
}  // namespace cubedock::gpu

CUBEDOCK_PLUGIN(cubedock::gpu::Backend<cubedock::gpu::HipDevice>, .name = "hip",
                .version = CUBEDOCK_VERSION, .priority = 250)

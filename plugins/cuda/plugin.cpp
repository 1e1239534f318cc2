// The backend for NVIDIA cards. Streams, graphs and the portable kernels are in plugins/common.
#include "common/backend.hpp"
#include "common/device.hpp"
#include "matmul/hopper.hpp"
#include "matmul/mma.hpp"
#include "memory.hpp"

#include <cubedock/plugin.hpp>

namespace cubedock::gpu {
namespace {

class CudaDevice final : public Device {
 public:
  using Device::Device;

  [[nodiscard]] sdk::Extensions extensions() const override {
    sdk::Extensions offered = Device::extensions();
    offered.granule_size = granule_size(context());
    offered.max_range_size = std::uint64_t{1} << 40;
    return offered;
  }

  [[nodiscard]] std::unique_ptr<sdk::Memory> reserve(std::uint64_t size) override {
    return std::make_unique<AddressRange>(context(), size);
  }

  [[nodiscard]] sdk::MatmulKernels create_matmul_kernels() override {
    sdk::MatmulKernels kernels = Device::create_matmul_kernels();
    if (figures().architecture >= 80) {
      kernels.push_back(make_mma_kernel(*this));
      kernels.push_back(make_tiny_mma_kernel(*this));
    }
    if (figures().architecture == 90) add_hopper_kernels(*this, kernels);
    return kernels;
  }
};

}  // namespace
}  // namespace cubedock::gpu

CUBEDOCK_PLUGIN(cubedock::gpu::Backend<cubedock::gpu::CudaDevice>, .name = "cuda",
                .version = CUBEDOCK_VERSION, .priority = 300)

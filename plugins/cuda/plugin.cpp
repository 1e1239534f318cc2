// The backend for NVIDIA cards. Streams, graphs and the portable kernels are in plugins/cuda_hip.
#include "attention/catalog.hpp"
#include "cuda_hip/backend.hpp"
#include "cuda_hip/exported_device.hpp"
#include "foreign_stream.hpp"
#include "matmul/catalog.hpp"
#include "memory.hpp"
#include "quantized/kernels.hpp"

#include <cubedock/plugin.hpp>
#include <cubedock/plugin_quantized_matmul.h>

namespace cubedock::gpu {
namespace {

class CudaDevice final : public ExportedDevice {
 public:
  using ExportedDevice::ExportedDevice;

  [[nodiscard]] sdk::Extensions extensions() const override {
    sdk::Extensions offered = ExportedDevice::extensions();
    offered.granule_size = granule_size(device_.context());
    offered.max_range_size = std::uint64_t{1} << 40;
    return offered;
  }

  [[nodiscard]] std::unique_ptr<sdk::Memory> reserve(std::uint64_t size) override {
    return std::make_unique<AddressRange>(device_.context(), size);
  }

  [[nodiscard]] std::unique_ptr<sdk::Stream> wrap_stream(void* native) override {
    return std::make_unique<ForeignStream>(device_, checked_stream(native), graph_counters_);
  }

  [[nodiscard]] sdk::MatmulKernels create_matmul_kernels() override {
    return make_kernels(device_);
  }

  [[nodiscard]] std::map<std::string, sdk::OperationKernels> create_operation_kernels() override {
    std::map<std::string, sdk::OperationKernels> kernels;
    kernels[CUBEDOCK_EXTENSION_QUANTIZED_MATMUL] = quantized::make_kernels(device_);
    kernels[CUBEDOCK_EXTENSION_ATTENTION] = attention::make_kernels(device_);
    return kernels;
  }

 private:
  GraphCounters graph_counters_{device_};
};

}  // namespace
}  // namespace cubedock::gpu

CUBEDOCK_PLUGIN(cubedock::gpu::Backend<cubedock::gpu::CudaDevice>, .name = "cuda",
                .version = CUBEDOCK_VERSION, .priority = 300)

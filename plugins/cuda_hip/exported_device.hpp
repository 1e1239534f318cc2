// A device as the host sees it.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstdint>
#include <memory>

namespace cubedock::gpu {

/// A plugin derives from it to add its matmul kernels.
class ExportedDevice : public sdk::Device {
 public:
  ExportedDevice(const Driver& driver, const DeviceFigures& figures) : device_(driver, figures) {}

  [[nodiscard]] std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind kind,
                                                      std::uint64_t size) override;
  [[nodiscard]] std::unique_ptr<sdk::Stream> create_stream() override;
  [[nodiscard]] std::unique_ptr<sdk::Stream> create_recorder() override;
  [[nodiscard]] sdk::Extensions extensions() const override;
  [[nodiscard]] std::shared_ptr<sdk::ModuleLoader> create_module_loader() override;
  [[nodiscard]] bool connect(sdk::Device& peer) override;
  [[nodiscard]] std::unique_ptr<sdk::Memory> wrap_memory(std::uint64_t address,
                                                         std::uint64_t object,
                                                         std::uint64_t size) override;
  [[nodiscard]] std::unique_ptr<sdk::Stream> wrap_stream(void* native) override;

 protected:
  /// Throws for one that the device cannot use.
  [[nodiscard]] StreamHandle checked_stream(void* native) const;

  gpu::Device device_;
};

}  // namespace cubedock::gpu

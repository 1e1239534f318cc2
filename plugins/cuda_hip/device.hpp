// A device of either vendor. A plugin derives from it to add its kernels.
#pragma once

#include "cuda_hip/modules.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

/// Declares `cubedock_image_<name>`, the device code that the build embeds under that name.
#define CUBEDOCK_DECLARE_IMAGE(name) extern "C" const unsigned char cubedock_image_##name[]

namespace cubedock::gpu {

using Image = const unsigned char*;

class Device : public sdk::Device {
 public:
  Device(const Driver& driver, const DeviceFigures& figures)
      : context_(driver, figures.ordinal), figures_(figures) {}

  [[nodiscard]] std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind kind,
                                                      std::uint64_t size) override;
  [[nodiscard]] std::unique_ptr<sdk::Stream> create_stream() override;
  [[nodiscard]] std::unique_ptr<sdk::Stream> create_recorder() override;
  [[nodiscard]] sdk::Extensions extensions() const override {
    return {.transform = true, .timing = true, .graphs = true, .native = context_.native()};
  }
  [[nodiscard]] std::shared_ptr<sdk::ModuleLoader> create_module_loader() override;
  [[nodiscard]] std::unique_ptr<sdk::Memory> wrap_memory(std::uint64_t address,
                                                         std::uint64_t object,
                                                         std::uint64_t size) override;
  [[nodiscard]] std::unique_ptr<sdk::Stream> wrap_stream(void* native) override;

  /// Those for plain units.
  [[nodiscard]] sdk::MatmulKernels create_matmul_kernels() override;

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const DeviceFigures& figures() const { return figures_; }

  /// The `extern "C"` kernel of that name, allowed all of a cube's shared memory. Its image loads
  /// on first use and stays until the device closes. Any thread may call this.
  [[nodiscard]] FunctionHandle function(Image image, const std::string& name);

 private:
  Context context_;
  DeviceFigures figures_;
  std::mutex mutex_;
  std::map<Image, Module> modules_;
  std::map<std::pair<Image, std::string>, FunctionHandle> functions_;
};

}  // namespace cubedock::gpu

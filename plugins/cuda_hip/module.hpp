// Code that is loaded on a device.
#pragma once

#include "cuda_hip/owned.hpp"

#include <cstdint>
#include <functional>
#include <string>

namespace cubedock::gpu {

class Module {
 public:
  using Load = std::function<void(ModuleHandle*)>;

  /// `load` is called in the context.
  Module(const Context& context, const DeviceInfo& device, const Load& load)
      : max_shared_memory_size_(device.max_shared_memory_size),
        module_(context, context.driver.unload_module, load) {}

  /// The `extern "C"` kernel of that name, allowed all of a cube's shared memory.
  [[nodiscard]] FunctionHandle function(const std::string& name) const;
  /// What a launch may ask for, beside what the kernel declares.
  [[nodiscard]] std::uint64_t spare_shared_memory(FunctionHandle function) const;
  [[nodiscard]] const Context& context() const { return module_.context(); }

 private:
  std::uint64_t max_shared_memory_size_;
  Owned<ModuleHandle> module_;
};

}  // namespace cubedock::gpu

// Users' kernels: compute shaders, as GLSL or SPIR-V, and those of the kernel language.
#pragma once

#include "memory.hpp"

#include <cubedock/sdk/modules.hpp>

#include <memory>
#include <mutex>

namespace cubedock::vulkan {

class ModuleLoader final : public sdk::ModuleLoader {
 public:
  explicit ModuleLoader(Heap& heap) : heap_(heap) {}

  [[nodiscard]] std::vector<sdk::CodeFormat> formats() const override;
  std::string find_compiler(const std::string& format) override;
  sdk::Binary compile(const sdk::Code& source) override;
  std::unique_ptr<sdk::Module> load(const sdk::Code& binary) override;
  [[nodiscard]] KernelTarget kernel_target() const override;

  [[nodiscard]] const Context& context() const { return heap_.context(); }
  /// A binding cannot be left empty, so this stands in for a buffer of no bytes.
  [[nodiscard]] VkBuffer placeholder();

 private:
  Heap& heap_;
  std::mutex mutex_;
  std::unique_ptr<PlainMemory> placeholder_;
};

}  // namespace cubedock::vulkan

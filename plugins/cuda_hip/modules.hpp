// Code that is loaded on a device, and the launches of users' kernels.
#pragma once

#include "cuda_hip/code/binary.hpp"
#include "cuda_hip/owned.hpp"

#include <cubedock/sdk/modules.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace cubedock::gpu {

class Module final : public sdk::Module {
 public:
  using Load = std::function<void(ModuleHandle*)>;
  using ReadSignature = std::function<Signature(FunctionHandle, const std::string& name)>;

  /// Both functions are called in the context. Only `create_kernel` needs the second.
  Module(const Context& context, const DeviceInfo& device, const Load& load,
         ReadSignature read_signature = {});

  /// The `extern "C"` kernel of that name, allowed all of a cube's shared memory.
  [[nodiscard]] FunctionHandle function(const std::string& name) const;
  [[nodiscard]] std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override;

 private:
  [[nodiscard]] std::uint64_t spare_shared_memory(FunctionHandle function) const;

  const DeviceInfo& device_;
  ReadSignature read_signature_;
  Owned<ModuleHandle> module_;
};

/// Each vendor defines these four. `figures` outlive a module.
[[nodiscard]] std::vector<sdk::CodeFormat> code_formats();
[[nodiscard]] std::string find_code_compiler(const Context& context);
[[nodiscard]] sdk::Binary compile_code(const Context& context, const DeviceFigures& figures,
                                       const sdk::Code& source);
[[nodiscard]] std::unique_ptr<Module> load_code(const Context& context,
                                                const DeviceFigures& figures,
                                                const sdk::Code& binary);

}  // namespace cubedock::gpu

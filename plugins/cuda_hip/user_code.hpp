// Users' code: compiling it, loading it and launching its kernels.
#pragma once

#include "cuda_hip/code/binary.hpp"
#include "cuda_hip/device.hpp"

#include <cubedock/sdk/modules.hpp>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::gpu {

class UserModule final : public sdk::Module {
 public:
  using ReadSignature = std::function<Signature(FunctionHandle, const std::string& name)>;

  /// Both functions are called in the context. With `may_start_early`, each kernel waits by itself
  /// for the one ahead of it.
  UserModule(const Device& device, const gpu::Module::Load& load, ReadSignature read_signature,
             bool may_start_early = false)
      : read_signature_(std::move(read_signature)),
        starts_early_(may_start_early && device.figures().has_dependent_launch),
        module_(device.context(), device.figures().info, load) {}

  [[nodiscard]] std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override;

 private:
  ReadSignature read_signature_;
  bool starts_early_;
  gpu::Module module_;
};

/// Each vendor implements it.
class ModuleLoader final : public sdk::ModuleLoader {
 public:
  explicit ModuleLoader(const Device& device) : device_(device) {}

  [[nodiscard]] std::vector<sdk::CodeFormat> formats() const override;
  [[nodiscard]] KernelTarget kernel_target() const override;
  [[nodiscard]] std::string find_compiler(const std::string& format) override;
  [[nodiscard]] sdk::Binary compile(const sdk::Code& source) override;
  [[nodiscard]] std::unique_ptr<sdk::Module> load(const sdk::Code& binary) override;

 private:
  const Device& device_;
};

}  // namespace cubedock::gpu

// Users' kernels: functions that are called once for each cube, on the device's threads.
#pragma once

#include <cubedock/sdk/modules.hpp>

namespace cubedock::cpu {

class ModuleLoader final : public sdk::ModuleLoader {
 public:
  explicit ModuleLoader(std::uint64_t vector_bits);

  [[nodiscard]] std::vector<sdk::CodeFormat> formats() const override;
  std::unique_ptr<sdk::Module> load(const sdk::Code& binary) override;
  [[nodiscard]] KernelTarget kernel_target() const override { return target_; }

 private:
  KernelTarget target_;
};

}  // namespace cubedock::cpu

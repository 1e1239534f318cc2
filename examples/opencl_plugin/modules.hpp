// Code: the user's own OpenCL C, and what the core generates from the kernel language.
#pragma once

#include "opencl.hpp"

#include <vector>

namespace opencl {

class ModuleLoader final : public sdk::ModuleLoader {
 public:
  explicit ModuleLoader(const Context& context) : context_(context) {}

  [[nodiscard]] std::vector<sdk::CodeFormat> formats() const override {
    return {{.name = "opencl", .is_source = true, .ending = ".cl"}, {.name = "opencl_binary"}};
  }
  /// The core keeps the result on disk, and compiles a source only once.
  [[nodiscard]] sdk::Binary compile(const sdk::Code& source) override;
  [[nodiscard]] std::unique_ptr<sdk::Module> load(const sdk::Code& binary) override;
  [[nodiscard]] KernelTarget kernel_target() const override;

 private:
  const Context& context_;
};

[[noreturn]] inline void refuse(const std::string& reason) {
  throw Error(ErrorCode::InvalidArgument, reason);
}

}  // namespace opencl

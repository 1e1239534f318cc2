// Users' code for AMD cards: HIP source, and code objects or bundles of them.
#include "cuda_hip/code/compiler.hpp"
#include "cuda_hip/user_code.hpp"
#include "kernel_target.hpp"

namespace cubedock::gpu {
namespace {

int major_version(const Device& device) {
  int version = 0;
  device.context().driver.get_version(&version);
  return version / 10'000'000;
}

}  // namespace

std::vector<sdk::CodeFormat> ModuleLoader::formats() const {
  return {{"hip", true, ".hip"}, {"hsaco", false, ".hsaco"}};
}

KernelTarget ModuleLoader::kernel_target() const {
  return amd_kernel_target(device_.figures().info.plane_size);
}

std::string ModuleLoader::find_compiler(const std::string& /*format*/) {
  return find_hiprtc(major_version(device_));
}

sdk::Binary ModuleLoader::compile(const sdk::Code& source) {
  return {"hsaco", compile_with_hiprtc(source, major_version(device_), device_.figures().target)};
}

std::unique_ptr<sdk::Module> ModuleLoader::load(const sdk::Code& binary) {
  const Driver& driver = device_.context().driver;
  // The runtime does not tell a kernel's parameters, and reads as many arguments as there are.
  const Signatures signatures = read_amd_signatures(binary.content);
  // It may also read the code again when a kernel is first asked for, so the module keeps a copy.
  const auto code = std::make_shared<const std::string>(binary.content);
  return std::make_unique<UserModule>(
      device_, [&](ModuleHandle* module) { driver.load_module(module, code->data()); },
      [signatures, code](FunctionHandle, const std::string& name) { return signatures.at(name); });
}

}  // namespace cubedock::gpu

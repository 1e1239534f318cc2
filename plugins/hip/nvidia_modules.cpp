// Users' code in the test build, where HIP source becomes a cubin.
#include "cuda/signature.hpp"
#include "cuda_hip/code/compiler.hpp"
#include "cuda_hip/user_code.hpp"
#include "kernel_target.hpp"

namespace cubedock::gpu {

std::vector<sdk::CodeFormat> ModuleLoader::formats() const {
  return {{"hip", true, ".hip"}, {"cubin", false, ".cubin"}};
}

KernelTarget ModuleLoader::kernel_target() const { return nvidia_kernel_target(); }

std::string ModuleLoader::find_compiler(const std::string& /*format*/) {
  return find_nvrtc(CUDA_VERSION / 1000);
}

sdk::Binary ModuleLoader::compile(const sdk::Code& source) {
  return {"cubin", compile_with_nvrtc(source, CUDA_VERSION / 1000, device_.figures().architecture)};
}

std::unique_ptr<sdk::Module> ModuleLoader::load(const sdk::Code& binary) {
  const Driver& driver = device_.context().driver;
  check_nvidia_binary(binary.content);
  return std::make_unique<UserModule>(
      device_, [&](ModuleHandle* module) { driver.load_module(module, binary.content.data()); },
      [](FunctionHandle function, const std::string&) {
        return ask_for_signature(cuFuncGetParamInfo, function);
      });
}

}  // namespace cubedock::gpu

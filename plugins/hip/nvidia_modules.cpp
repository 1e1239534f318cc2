// Users' code in the test build, where HIP source becomes a cubin.
#include "cuda/signature.hpp"
#include "cuda_hip/code/compiler.hpp"
#include "cuda_hip/modules.hpp"

namespace cubedock::gpu {

std::vector<sdk::CodeFormat> code_formats() { return {{"hip", true}, {"cubin"}}; }

std::string find_code_compiler(const Context& /*context*/) {
  return find_nvrtc(CUDA_VERSION / 1000);
}

sdk::Binary compile_code(const Context& /*context*/, const DeviceFigures& figures,
                         const sdk::Code& source) {
  return {"cubin", compile_with_nvrtc(source, CUDA_VERSION / 1000, figures.architecture)};
}

std::unique_ptr<Module> load_code(const Context& context, const DeviceFigures& figures,
                                  const sdk::Code& binary) {
  check_nvidia_binary(binary.content);
  return std::make_unique<Module>(
      context, figures.info,
      [&](ModuleHandle* module) { context.driver.load_module(module, binary.content.data()); },
      [](FunctionHandle function, const std::string&) {
        return ask_for_signature(cuFuncGetParamInfo, function);
      });
}

}  // namespace cubedock::gpu

// Users' code for AMD cards: HIP source, and code objects or bundles of them.
#include "cuda_hip/modules.hpp"

#include "cuda_hip/code/compiler.hpp"

namespace cubedock::gpu {
namespace {

int major_version(const Context& context) {
  int version = 0;
  context.driver.get_version(&version);
  return version / 10'000'000;
}

}  // namespace

std::vector<sdk::CodeFormat> code_formats() { return {{"hip", true}, {"hsaco"}}; }

std::string find_code_compiler(const Context& context) {
  return find_hiprtc(major_version(context));
}

sdk::Binary compile_code(const Context& context, const DeviceFigures& /*figures*/,
                         const sdk::Code& source) {
  const Context::Scope scope{context};
  return {"hsaco", compile_with_hiprtc(source, major_version(context))};
}

std::unique_ptr<Module> load_code(const Context& context, const DeviceFigures& figures,
                                  const sdk::Code& binary) {
  // The runtime does not tell a kernel's parameters, and reads as many arguments as there are.
  const Signatures signatures = read_amd_signatures(binary.content);
  // It may also read the code again when a kernel is first asked for, so the module keeps a copy.
  const auto code = std::make_shared<const std::string>(binary.content);
  return std::make_unique<Module>(
      context, figures.info,
      [&](ModuleHandle* module) { context.driver.load_module(module, code->data()); },
      [signatures, code](FunctionHandle, const std::string& name) { return signatures.at(name); });
}

}  // namespace cubedock::gpu

// Users' code for NVIDIA cards: CUDA source, PTX, and cubins or fatbins.
#include "cuda_hip/code/compiler.hpp"
#include "cuda_hip/user_code.hpp"
#include "signature.hpp"

#include <cubedock/sdk/ptx.hpp>

#include <array>
#include <bit>

namespace cubedock::gpu {
namespace {

/// The driver would take a binary for what it is, whatever it is called, and read past its end.
const char* as_ptx(std::string_view text) {
  if (text.find('\0') < text.find_last_not_of('\0') || text.find(".version") == text.npos) {
    throw Error(ErrorCode::InvalidArgument, "it is not PTX, which is text that has a .version");
  }
  return without_byte_order_mark(text).data();
}

void load_with_log(const Driver& driver, ModuleHandle* module, const char* image) {
  std::array<char, 16384> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
  try {
    driver.load_module_with_options(module, image, options.size(), options.data(), values.data());
  } catch (const Error& error) {
    throw Error(error.code() == ErrorCode::Internal ? ErrorCode::InvalidArgument : error.code(),
                error.what() + std::string{log[0] != 0 ? "\n" : ""} + log.data());
  }
}

}  // namespace

std::vector<sdk::CodeFormat> ModuleLoader::formats() const {
  return {{"cuda", true, ".cu"}, {"ptx", false, ".ptx"}, {"cubin", false, ".cubin"}};
}

KernelTarget ModuleLoader::kernel_target() const {
  const unsigned level = device_.figures().architecture;
  return {.target = "ptx",
          .format = "ptx",
          .level = level,
          .plane_size = 32,
          .features = kernel_f64 | kernel_i64_atomics | kernel_f32_atomic_add | kernel_packed_dot |
                      kernel_quick_exp2 | kernel_f16_tiles | (level >= 80 ? kernel_bf16_tiles : 0U),
          .max_argument_size = 4096};
}

std::string ModuleLoader::find_compiler(const std::string& /*format*/) {
  return find_nvrtc(CUDA_VERSION / 1000);
}

sdk::Binary ModuleLoader::compile(const sdk::Code& source) {
  return {"cubin", compile_with_nvrtc(source, CUDA_VERSION / 1000, device_.figures().architecture)};
}

std::unique_ptr<sdk::Module> ModuleLoader::load(const sdk::Code& binary) {
  const Driver& driver = device_.context().driver;
  const bool is_ptx = binary.format == "ptx";
  if (!is_ptx) check_nvidia_binary(binary.content);
  const char* image = is_ptx ? as_ptx(binary.content) : binary.content.data();
  return std::make_unique<UserModule>(
      device_, [&](ModuleHandle* module) { load_with_log(driver, module, image); },
      [get = driver.get_parameter.entry](FunctionHandle function, const std::string&) {
        return ask_for_signature(get, function);
      },
      is_ptx && binary.content.starts_with(sdk::ptx_early_start_mark));
}

}  // namespace cubedock::gpu

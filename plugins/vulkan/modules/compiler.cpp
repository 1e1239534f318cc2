#include "modules/compiler.hpp"

#include "driver/api.hpp"

#include <dlfcn.h>
#include <shaderc/shaderc.h>

#include <filesystem>
#include <memory>
#include <string_view>

namespace cubedock::vulkan {
namespace {

class Shaderc {
 public:
  Shaderc() {
    // Distributions differ on its name.
    std::string reasons;
    for (const char* name : {"libshaderc.so.1", "libshaderc_shared.so.1", "libshaderc_shared.so"}) {
      library_.reset(dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE));
      if (library_) return;
      reasons.append("\n").append(dlerror());
    }
    throw Error(ErrorCode::Unavailable,
                "GLSL needs the shaderc library; install it, or give SPIR-V" + reasons);
  }

  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    void* address = dlsym(library_.get(), name);
    if (address == nullptr) throw Error(ErrorCode::Unavailable, dlerror());
    return reinterpret_cast<Function*>(address);
  }

  [[nodiscard]] std::string file() const {
    Dl_info info{};
    dladdr(find<void>("shaderc_compile_into_spv"), &info);
    return std::filesystem::absolute(info.dli_fname);
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

#define SHADERC(name) shaderc.find<decltype(shaderc_##name)>("shaderc_" #name)

template <class Object>
auto own(Object* object, void (*release)(Object*)) {
  if (object == nullptr) throw std::bad_alloc{};
  return std::unique_ptr<Object, void (*)(Object*)>{object, release};
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

shaderc_include_result* find_header(void* source, const char* name, int /*type*/,
                                    const char* /*includer*/, std::size_t depth) {
  // A result with no name is a failure, and its content says why.
  const auto result = [](std::string_view found, std::string_view content) {
    return new shaderc_include_result{found.data(), found.size(), content.data(), content.size()};
  };
  if (depth > 64) return result("", "headers include each other without end");
  const Parameters& headers = static_cast<const sdk::Code*>(source)->headers;
  const auto header = headers.find(name);
  if (header == headers.end()) return result("", "it is not among the code's headers");
  return result(header->first, without_byte_order_mark(header->second));
}

/// shaderc reads no command line, so each of glslc's words needs a call of its own.
void set_option(const Shaderc& shaderc, shaderc_compile_options_t options,
                const std::string& word) {
  if (word == "-g") return SHADERC(compile_options_set_generate_debug_info)(options);
  if (word == "-w") return SHADERC(compile_options_set_suppress_warnings)(options);
  if (word == "-Werror") return SHADERC(compile_options_set_warnings_as_errors)(options);
  reject("GLSL takes the options -g, -w and -Werror, not '" + word + "'");
}

}  // namespace

std::string find_shaderc() { return Shaderc{}.file(); }

std::string compile_glsl(const sdk::Code& source, std::uint32_t vulkan_version) {
  // Without one, the compiler may print all its built-in functions to standard output.
  if (source.content.find("version") == std::string_view::npos) {
    reject("GLSL must start with a line such as '#version 460'");
  }
  const Shaderc shaderc;
  const auto compiler = own(SHADERC(compiler_initialize)(), SHADERC(compiler_release));
  const auto options = own(SHADERC(compile_options_initialize)(), SHADERC(compile_options_release));
  SHADERC(compile_options_set_target_env)(options.get(), shaderc_target_env_vulkan, vulkan_version);
  for (const std::string& word : source.options) set_option(shaderc, options.get(), word);
  const auto define = SHADERC(compile_options_add_macro_definition);
  for (const auto& [name, value] : source.definitions) {
    define(options.get(), name.data(), name.size(), value.data(), value.size());
  }
  const auto set_includer = SHADERC(compile_options_set_include_callbacks);
  set_includer(
      options.get(), find_header, [](void*, shaderc_include_result* header) { delete header; },
      const_cast<sdk::Code*>(&source));

  // Not optimized: drivers do that anyway, and it would drop the bindings that are not used.
  const std::string_view text = without_byte_order_mark(source.content);
  const auto result =
      own(SHADERC(compile_into_spv)(
              compiler.get(), text.data(), text.size(), shaderc_compute_shader,
              source.name.empty() ? "shader" : source.name.c_str(), "main", options.get()),
          SHADERC(result_release));
  if (SHADERC(result_get_compilation_status)(result.get()) != shaderc_compilation_status_success) {
    reject(SHADERC(result_get_error_message)(result.get()));
  }
  return {SHADERC(result_get_bytes)(result.get()), SHADERC(result_get_length)(result.get())};
}

}  // namespace cubedock::vulkan

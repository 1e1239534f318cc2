#include "cpu/module.hpp"

#include "cpu/launch.hpp"
#include "cpu/library_copy.hpp"
#include "cpu/machine_code.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <cstring>
#include <utility>

namespace cubedock::cpu {
namespace {

[[noreturn]] void refuse(const std::string& reason) {
  throw Error(ErrorCode::InvalidArgument, reason);
}

/// Receives a callable's message.
struct Failure : cubedock_error {
  Failure()
      : cubedock_error{sizeof(cubedock_error), [](cubedock_error* self, const char* text) {
                         static_cast<Failure*>(self)->message = text;
                       }} {}

  std::string message;
};

class Callable final : public sdk::Module {
 public:
  explicit Callable(std::string_view content) {
    if (content.size() == sizeof callable_) std::memcpy(&callable_, content.data(), content.size());
    if (callable_.run == nullptr) refuse("its content is not a cubedock_callable");
  }

  std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override {
    return std::make_unique<Kernel>(name, [callable = callable_](const cubedock_cube& cube) {
      Failure failure;
      const cubedock_status status = callable.run(callable.context, &cube, &failure);
      if (status != CUBEDOCK_OK) throw Error(static_cast<ErrorCode>(status), failure.message);
    });
  }

 private:
  cubedock_callable callable_{};
};

class SharedObject final : public sdk::Module {
 public:
  explicit SharedObject(std::string path) : path_(std::move(path)) {
    if (!path_.starts_with('/') || path_.find('\0') != std::string::npos) {
      refuse("a shared object is given by its absolute path");
    }
    library_ = load_library_copy(path_);
  }

  std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override {
    void* address = dlsym(library_.get(), name.c_str());
    if (address == nullptr || !is_own_function(address)) {
      refuse(
          fmt::format("{} exports no function '{}'; define it with CUBEDOCK_KERNEL", path_, name));
    }
    const auto function = reinterpret_cast<void (*)(const cubedock_cube*)>(address);
    return std::make_unique<Kernel>(name,
                                    [function](const cubedock_cube& cube) { function(&cube); });
  }

 private:
  /// `dlsym` also finds variables, and what the object's dependencies export.
  [[nodiscard]] bool is_own_function(void* address) const {
    Dl_info info{};
    void* own = nullptr;
    void* owner = nullptr;
    void* entry = nullptr;
    dlinfo(library_.get(), RTLD_DI_LINKMAP, &own);
    dladdr1(address, &info, &owner, RTLD_DL_LINKMAP);
    dladdr1(address, &info, &entry, RTLD_DL_SYMENT);
    // A function that is chosen at load time, as by `target_clones`, has no entry of its own.
    const auto* symbol = static_cast<const ElfW(Sym)*>(entry);
    return owner == own && (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT);
  }

  std::string path_;
  Library library_{nullptr, dlclose};
};

}  // namespace

ModuleLoader::ModuleLoader(std::uint64_t vector_bits) : target_(kernel_target_for(vector_bits)) {}

std::vector<sdk::CodeFormat> ModuleLoader::formats() const {
  std::vector<sdk::CodeFormat> formats{{"callable"}, {"shared_object"}};
  if (!target_.format.empty()) formats.push_back({target_.format});
  return formats;
}

std::unique_ptr<sdk::Module> ModuleLoader::load(const sdk::Code& binary) {
  if (binary.format == "callable") return std::make_unique<Callable>(binary.content);
  if (binary.format == target_.format) return load_machine_code(binary.content, target_);
  return std::make_unique<SharedObject>(std::string{binary.content});
}

}  // namespace cubedock::cpu

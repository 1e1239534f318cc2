// A vendor's library, opened at run time.
#pragma once

#include <cubedock/error.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

namespace cubedock::gpu {

/// Where a vendor's toolkit is looked for.
struct Toolkit {
  std::vector<const char*> variables{};
  const char* usual_folder = nullptr;

  /// Those that the variables name.
  [[nodiscard]] std::vector<std::filesystem::path> named_folders() const {
    std::vector<std::filesystem::path> folders;
    for (const char* variable : variables) {
      const char* value = std::getenv(variable);
      if (value != nullptr && *value == '/') folders.emplace_back(value);
    }
    return folders;
  }
};

inline Toolkit cuda_toolkit() { return {{"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda"}; }
inline Toolkit rocm_toolkit() { return {{"ROCM_PATH"}, "/opt/rocm"}; }

/// Never closed: drivers leave threads and exit handlers behind.
class Library {
 public:
  /// Takes one of `files` that the process already has, since two versions of a runtime know
  /// nothing of each other's memory. Otherwise it looks in the toolkit's named folders, on the
  /// loader's path and in the usual folder, or throws `ErrorCode::Unavailable`.
  Library(const std::string& description, const std::vector<std::string>& files,
          const Toolkit& toolkit = {})
      : description_(description), handle_(find_loaded(files)) {
    if (handle_ != nullptr) return;
    std::string reason;
    for (const std::string& place : places_of(files, toolkit)) {
      handle_ = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      // A file that is there and does not load says more than one that is missing.
      std::error_code unreadable;
      const bool is_telling = place == files.front() || std::filesystem::exists(place, unreadable);
      if (reason.empty() && is_telling) reason = dlerror();
    }
    throw Error(ErrorCode::Unavailable, "cannot load " + description + ": " + reason);
  }

  [[nodiscard]] static bool is_loaded(const std::vector<std::string>& files) {
    return find_loaded(files) != nullptr;
  }

  template <class Signature>
  [[nodiscard]] Signature* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) {
      throw Error(ErrorCode::Unavailable, description_ + " is too old: " + dlerror());
    }
    return reinterpret_cast<Signature*>(symbol);
  }

  /// The path of the library that has this function.
  [[nodiscard]] std::string file_of(const char* name) const {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(find<void()>(name)), &info);
    return info.dli_fname;
  }

 private:
  static void* find_loaded(const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD)) return handle;
    }
    return nullptr;
  }

  static std::vector<std::string> places_of(const std::vector<std::string>& files,
                                            const Toolkit& toolkit) {
    std::vector<std::string> places;
    const auto add_folder = [&](const std::filesystem::path& folder) {
      for (const std::string& file : files) {
        for (const char* part : {"lib64", "lib"}) places.push_back(folder / part / file);
      }
    };
    std::ranges::for_each(toolkit.named_folders(), add_folder);
    places.insert(places.end(), files.begin(), files.end());
    if (toolkit.usual_folder != nullptr) add_folder(toolkit.usual_folder);
    return places;
  }

  std::string description_;
  void* handle_;
};

}  // namespace cubedock::gpu

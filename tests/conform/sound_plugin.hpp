// For a plugin that is the cpu plugin with changes.
#pragma once

#include <cubedock/plugin.h>

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <string_view>

/// `own` is any address within the calling plugin, which lies in a folder beside the cpu plugin's.
inline const cubedock_plugin& sound_plugin(const cubedock_host* host, const void* own) {
  Dl_info self{};
  dladdr(own, &self);
  std::string path = self.dli_fname;
  path.replace(path.rfind('/'), std::string::npos, "/../cubedock/cubedock_cpu.so");
  void* entry = dlsym(dlopen(path.c_str(), RTLD_NOW), "cubedock_plugin_entry");
  return *reinterpret_cast<decltype(&cubedock_plugin_entry)>(entry)(host);
}

inline std::string_view chosen_fault() {
  const char* fault = std::getenv("CUBEDOCK_TEST_FAULT");
  return fault != nullptr ? fault : "";
}

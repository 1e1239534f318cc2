#pragma once

#include <dlfcn.h>

namespace cubedock::python {

/// Of a library that the process has loaded already, or of one that it needs. Null if there is
/// none.
template <class Type>
Type* loaded_symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* symbol = dlsym(handle, name);
  dlclose(handle);
  return reinterpret_cast<Type*>(symbol);
}

}  // namespace cubedock::python

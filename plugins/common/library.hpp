// A vendor's driver library, opened at run time, and checked calls into it.
#pragma once

#include <cubedock/error.hpp>

#include <dlfcn.h>

#include <initializer_list>
#include <string>

namespace cubedock::gpu {

/// Never closed: drivers leave threads and exit handlers behind.
class Library {
 public:
  /// Opens the first of `files` that loads, or throws `ErrorCode::Unavailable`.
  Library(const std::string& description, std::initializer_list<const char*> files) {
    std::string reason;
    for (const char* file : files) {
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (reason.empty()) reason = dlerror();
    }
    throw Error(ErrorCode::Unavailable, "cannot load " + description + ": " + reason);
  }

  template <class Signature>
  [[nodiscard]] Signature* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) {
      throw Error(ErrorCode::Unavailable, std::string{"the driver is too old: "} + dlerror());
    }
    return reinterpret_cast<Signature*>(symbol);
  }

 private:
  void* handle_ = nullptr;
};

/// An entry point of `Driver` that throws through `Driver::fail` unless it returns zero.
template <class Driver, class Signature>
struct Call;

template <class Driver, class Result, class... Arguments>
struct Call<Driver, Result(Arguments...)> {
  const Driver& driver;
  const char* name;
  Result (*unchecked)(Arguments...);

  void operator()(Arguments... arguments) const { check(unchecked(arguments...)); }

  void check(Result result) const {
    if (result != Result{}) driver.fail(name, result);
  }
};

}  // namespace cubedock::gpu

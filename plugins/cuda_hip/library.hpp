// A vendor's library, opened at run time, and checked calls into it.
#pragma once

#include <cubedock/error.hpp>

#include <dlfcn.h>

#include <string>
#include <vector>

namespace cubedock::gpu {

/// Never closed: drivers leave threads and exit handlers behind.
class Library {
 public:
  /// Opens the first of `files` that loads, or throws `ErrorCode::Unavailable`.
  Library(const std::string& description, const std::vector<std::string>& files)
      : description_(description) {
    std::string reason;
    for (const std::string& file : files) {
      handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (reason.empty()) reason = dlerror();
    }
    throw Error(ErrorCode::Unavailable, "cannot load " + description + ": " + reason);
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
  std::string description_;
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

/// Declares a member of `Vendor`, or of a class derived from it. Each vendor has `CUBEDOCK_FIND`.
#define CUBEDOCK_CALL(name, symbol) CUBEDOCK_LABELLED_CALL(name, #symbol, symbol)
#define CUBEDOCK_LABELLED_CALL(name, label, symbol) \
  Call<Vendor, decltype(symbol)> name { *this, label, CUBEDOCK_FIND(symbol) }

}  // namespace cubedock::gpu

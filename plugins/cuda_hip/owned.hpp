// RAII around a driver's handle.
#pragma once

#include "cuda_hip/driver.hpp"

#include <utility>

namespace cubedock::gpu {

template <class Handle>
class Owned {
 public:
  /// Calls `create(&handle, arguments...)` in the context, and `destroy(handle)` at the end.
  template <class Destroy, class Create, class... Arguments>
  Owned(const Context& context, const Destroy& destroy, const Create& create,
        Arguments... arguments)
      : context_(context), destroy_(destroy.unchecked) {
    const Context::Scope scope{context_};
    create(&handle_, arguments...);
  }

  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  /// A failure is dropped: it means that the device is lost or the process is ending.
  ~Owned() {
    const Context::Scope scope{context_};
    static_cast<void>(destroy_(handle_));
  }

  [[nodiscard]] Handle get() const { return handle_; }
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  const Context& context_;
  Result (*destroy_)(Handle);
  Handle handle_{};
};

}  // namespace cubedock::gpu

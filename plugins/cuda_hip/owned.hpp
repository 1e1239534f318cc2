// RAII around a driver's handle.
#pragma once

#include "cuda_hip/context.hpp"

#include <utility>

namespace cubedock::gpu {

template <class Handle>
class Owned {
 public:
  using Destroy = Call<Vendor, Result(Handle)>;

  /// Calls `create(&handle, arguments...)` in the context, and `destroy(handle)` at the end.
  template <class Create, class... Arguments>
  Owned(const Context& context, const Destroy& destroy, const Create& create,
        Arguments... arguments)
      : context_(context), destroy_(destroy) {
    const Context::Scope scope{context_};
    const OutsideCapture outside{context_.driver};
    create(&handle_, arguments...);
  }

  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  /// A failure is dropped: it means that the device is lost or the process is ending.
  ~Owned() {
    const Context::Scope scope{context_};
    const OutsideCapture outside{context_.driver};
    static_cast<void>(destroy_.unchecked(handle_));
  }

  [[nodiscard]] Handle get() const { return handle_; }
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  const Context& context_;
  const Destroy& destroy_;
  Handle handle_{};
};

}  // namespace cubedock::gpu

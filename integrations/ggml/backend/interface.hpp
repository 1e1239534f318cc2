// What the files share that fill in ggml's tables of functions. No exception may leave those.
#pragma once

#include "backend/accelerator.hpp"

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

namespace cubedock::ggml {

/// Opens the device on first use. It is null if that failed, which has been logged.
[[nodiscard]] Accelerator* accelerator_of(ggml_backend_dev_t device);

[[nodiscard]] ggml_backend_buffer_type buffer_type_for(ggml_backend_dev_t device);
[[nodiscard]] ggml_backend_buffer_type host_buffer_type_for(ggml_backend_dev_t device);
/// Null if the device does not open.
[[nodiscard]] ggml_backend_t new_backend(ggml_backend_dev_t device);

/// Calls `work` under the lock. A failure is logged.
template <class Work>
[[nodiscard]] ggml_status attempt(Accelerator& accelerator, const Work& work) noexcept {
  try {
    const std::scoped_lock lock{accelerator.mutex};
    work();
    return GGML_STATUS_SUCCESS;
  } catch (const std::exception& failure) {
    GGML_LOG_ERROR("cubedock: %s\n", failure.what());
    const auto* error = dynamic_cast<const Error*>(&failure);
    const bool lacks_memory = error != nullptr && error->code() == ErrorCode::OutOfMemory;
    return lacks_memory ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
  }
}

/// The same where ggml takes no status, and would go on with wrong data.
template <class Work>
void insist(Accelerator& accelerator, const Work& work) noexcept {
  try {
    const std::scoped_lock lock{accelerator.mutex};
    work();
  } catch (const std::exception& failure) {
    GGML_ABORT("cubedock: %s", failure.what());
  }
}

}  // namespace cubedock::ggml

#include "loader/call.hpp"

#include "support/fail.hpp"

namespace cubedock::detail {

void CallError::raise(cubedock_status status, std::string_view subject,
                      std::string_view operation) const {
  const bool known = status >= CUBEDOCK_INVALID_ARGUMENT && status <= CUBEDOCK_INTERNAL;
  fail(known ? static_cast<ErrorCode>(status) : ErrorCode::Internal, "{}: cannot {}: {}", subject,
       operation,
       message_.empty() ? fmt::format("the plugin gave status {} and no message", status)
                        : message_);
}

void CallError::store(cubedock_error* self, const char* message) noexcept {
  try {
    static_cast<CallError*>(self)->message_ = message != nullptr ? message : "";
  } catch (const std::bad_alloc&) {
    // The status still reaches the caller.
  }
}

}  // namespace cubedock::detail

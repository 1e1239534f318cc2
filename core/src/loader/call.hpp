// Calling a plugin's slots, and owning what they create.
#pragma once

#include "support/process.hpp"

#include <cubedock/plugin.h>

#include <memory>
#include <string>
#include <string_view>

namespace cubedock::detail {

class CallError : public cubedock_error {
 public:
  CallError() : cubedock_error{sizeof(cubedock_error), &CallError::store} {}

  /// Throws "SUBJECT: cannot OPERATION: the plugin's message".
  [[noreturn]] void raise(cubedock_status status, std::string_view subject,
                          std::string_view operation) const;
  [[nodiscard]] const std::string& message() const { return message_; }

 private:
  static void store(cubedock_error* self, const char* message) noexcept;

  std::string message_;
};

/// Calls a slot whose last parameter is the error, and throws if it fails.
template <class Slot, class... Arguments>
void call_plugin(std::string_view subject, std::string_view operation, Slot slot,
                 Arguments... arguments) {
  check_not_forked();
  CallError error;
  const cubedock_status status = slot(arguments..., &error);
  if (status != CUBEDOCK_OK) [[unlikely]] {
    error.raise(status, subject, operation);
  }
}

template <class Handle>
struct PluginDeleter {
  void (*destroy)(Handle*) = nullptr;

  void operator()(Handle* handle) const noexcept {
    if (may_tear_down()) destroy(handle);
  }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, PluginDeleter<Handle>>;

/// Calls a slot that gives a new object just before its error parameter.
template <class Handle, class Slot, class... Arguments>
Owned<Handle> create_in_plugin(std::string_view subject, std::string_view operation,
                               void (*destroy)(Handle*), Slot slot, Arguments... arguments) {
  Handle* handle = nullptr;
  call_plugin(subject, operation, slot, arguments..., &handle);
  return {handle, {destroy}};
}

}  // namespace cubedock::detail

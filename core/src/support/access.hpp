#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/error.hpp>

#include <memory>
#include <utility>

namespace cubedock::detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void reject_moved_from() {
  throw Error{ErrorCode::InvalidArgument, "this handle was moved from, and holds nothing"};
}

/// A handle's state. Throws where a move has taken it.
template <class State>
[[nodiscard]] const std::shared_ptr<State>& held(const std::shared_ptr<State>& state) {
  if (!state) reject_moved_from();
  return state;
}

/// The core's way into the public handles.
struct Access {
  template <class Handle, class State>
  [[nodiscard]] static Handle make(State state) {
    return Handle{std::move(state)};
  }

  template <class Handle>
  [[nodiscard]] static const auto& state(const Handle& handle) {
    return held(handle.state_);
  }

  /// Null for an empty buffer.
  [[nodiscard]] static Block* block(const Buffer& buffer) { return buffer.block_; }
};

}  // namespace cubedock::detail

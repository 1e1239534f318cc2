#pragma once

#include <cubedock/buffer.hpp>

#include <utility>

namespace cubedock::detail {

/// The core's way into the public handles.
struct Access {
  template <class Handle, class State>
  [[nodiscard]] static Handle make(State state) {
    return Handle{std::move(state)};
  }

  template <class Handle>
  [[nodiscard]] static const auto& state(const Handle& handle) {
    return handle.state_;
  }

  /// Null for an empty buffer.
  [[nodiscard]] static Block* block(const Buffer& buffer) { return buffer.block_; }
};

}  // namespace cubedock::detail

#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/tensor.hpp>

#include <cstdint>
#include <type_traits>

namespace cubedock {

/// Memory that a kernel or native code touches, from `reads` or `writes`. It keeps nothing alive.
struct BufferAccess {
  const Buffer* buffer = nullptr;
  std::uint64_t offset = 0;  ///< In bytes. The kernel is given this address.
  bool writes = false;
};

/// Ordering between streams covers the whole buffer. A kernel may also read what it writes.
[[nodiscard]] inline BufferAccess reads(const Buffer& buffer, std::uint64_t offset = 0) {
  return {&buffer, offset, false};
}
[[nodiscard]] inline BufferAccess writes(const Buffer& buffer, std::uint64_t offset = 0) {
  return {&buffer, offset, true};
}

/// The kernel is given the first element's address. Rows may be padded: pass it the strides too.
[[nodiscard]] inline BufferAccess reads(const Tensor& tensor) {
  return reads(tensor.buffer(), tensor.layout().offset);
}
[[nodiscard]] inline BufferAccess writes(const Tensor& tensor) {
  return writes(tensor.buffer(), tensor.layout().offset);
}

/// One argument of a kernel: memory, or a scalar's bytes. It refers to what it was made from.
struct KernelArgument {
  KernelArgument(BufferAccess access) : memory(access) {}  // NOLINT(google-explicit-constructor)
  KernelArgument(const void* bytes, std::uint64_t count) : value(bytes), size(count) {}

  template <class T>
  KernelArgument(const T& scalar)  // NOLINT(google-explicit-constructor)
      : KernelArgument(&scalar, sizeof(T)) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                  "pass a plain value, or a tensor or buffer as reads(x) or writes(x)");
  }

  BufferAccess memory{};  ///< With no buffer for a scalar.
  const void* value = nullptr;
  std::uint64_t size = 0;
};

}  // namespace cubedock

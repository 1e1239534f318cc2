#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/error.hpp>
#include <cubedock/tensor.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

namespace cubedock {

/// Memory that a kernel or native code touches, from `reads` or `writes`.
struct BufferAccess {
  Buffer buffer{};
  std::uint64_t offset = 0;  ///< In bytes. The kernel is given this address.
  bool writes = false;
};

/// Ordering between streams covers the whole buffer. A kernel may also read what it writes.
[[nodiscard]] inline BufferAccess reads(Buffer buffer, std::uint64_t offset = 0) {
  return {std::move(buffer), offset, false};
}
[[nodiscard]] inline BufferAccess writes(Buffer buffer, std::uint64_t offset = 0) {
  return {std::move(buffer), offset, true};
}

/// The kernel is given the first element's address. Rows may be padded: pass it the strides too.
[[nodiscard]] inline BufferAccess reads(const Tensor& tensor) {
  return reads(tensor.buffer(), tensor.layout().offset);
}
[[nodiscard]] inline BufferAccess writes(const Tensor& tensor) {
  return writes(tensor.buffer(), tensor.layout().offset);
}

/// One argument of a kernel: memory, or a copy of a scalar.
class KernelArgument {
 public:
  KernelArgument(BufferAccess access)  // NOLINT(google-explicit-constructor)
      : memory_(std::move(access)) {}

  template <class T>
  KernelArgument(const T& scalar)  // NOLINT(google-explicit-constructor)
      : bytes_(reinterpret_cast<const char*>(&scalar), sizeof(T)) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                  "pass a plain value, or a tensor or buffer as reads(x) or writes(x)");
  }

  /// A scalar whose type is known only at run time.
  [[nodiscard]] static KernelArgument from_bytes(std::span<const std::byte> bytes) {
    if (bytes.empty()) throw Error(ErrorCode::InvalidArgument, "a scalar has at least one byte");
    KernelArgument argument{BufferAccess{}};
    argument.bytes_.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return argument;
  }

  /// Empty for memory.
  [[nodiscard]] std::span<const std::byte> bytes() const {
    return std::as_bytes(std::span{bytes_});
  }
  [[nodiscard]] const BufferAccess& memory() const { return memory_; }

 private:
  BufferAccess memory_;
  std::string bytes_;  ///< Which holds a small scalar without allocating.
};

}  // namespace cubedock

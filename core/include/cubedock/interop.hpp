// Sharing memory and streams with code that uses a device's own API. Nothing here copies.
#pragma once

#include <cubedock/argument.hpp>
#include <cubedock/buffer.hpp>
#include <cubedock/device.hpp>
#include <cubedock/export.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/tensor.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <functional>
#include <vector>

namespace cubedock {

/// Memory as the device's own API knows it.
struct NativeBuffer {
  void* pointer = nullptr;   ///< The first byte, as kernels address it.
  std::uint64_t size = 0;    ///< The bytes from there on.
  std::uint64_t object = 0;  ///< In Vulkan, the VkBuffer that holds it; else zero.
  std::uint64_t offset = 0;  ///< Of the first byte in `object`.
};

[[nodiscard]] CUBEDOCK_API NativeDevice native_device(const Device& device);

/// Valid while the buffer lives. Touch the memory only inside `run_native`, or while the device is
/// synchronized: even a new buffer may be memory that a stream has not finished with.
[[nodiscard]] CUBEDOCK_API NativeBuffer native_buffer(const Buffer& buffer);
/// From the tensor's first element to the end of its last.
[[nodiscard]] CUBEDOCK_API NativeBuffer native_buffer(const Tensor& tensor);

/// A CUstream or hipStream_t, valid while the stream lives. Work that is queued on it runs in order
/// with the stream's commands, and `synchronize` and events cover it. Other streams and the pools
/// do not know what memory it touches, unless it is queued inside `run_native`.
[[nodiscard]] CUBEDOCK_API void* native_stream(const Stream& stream);

/// Makes the work that `queue_work(native_stream)` queues a command that touches `accesses`, so
/// that ordering between streams and safe release cover it. Where streams have no native handle, as
/// on the host, it waits for the stream, passes null, and `queue_work` must finish its work.
CUBEDOCK_API void run_native(const Stream& stream, const std::vector<BufferAccess>& accesses,
                             const std::function<void(void* native_stream)>& queue_work);

/// A buffer over someone else's memory, which is given by `pointer`, or by `object` and `offset`.
/// The owner's work on it must have finished, or be queued on the stream that uses the buffer.
///
/// Once the last handle is gone and the device has finished with the memory, `release` is called on
/// some thread, at the latest by `Device::synchronize`. It is not called if this function throws.
[[nodiscard]] CUBEDOCK_API Buffer wrap_buffer(const Device& device, const NativeBuffer& memory,
                                              std::function<void()> release = {});

/// A stream whose commands go to someone else's CUstream or hipStream_t, under the rules of
/// `native_stream`. Null is the default stream. It must outlive the handles to the result.
[[nodiscard]] CUBEDOCK_API Stream wrap_stream(const Device& device, void* native_stream);

}  // namespace cubedock

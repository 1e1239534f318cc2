// Operations inside another framework, which keeps the order of its work and the life of its
// memory.
#pragma once

#include <cubedock/device.hpp>
#include <cubedock/export.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/tensor.hpp>

#include <functional>

namespace cubedock {

/// A tensor over the framework's memory, for guest streams alone. Nothing keeps that memory, and
/// nothing is ordered by it. The pointer is to the layout's byte 0.
[[nodiscard]] CUBEDOCK_API Tensor guest_tensor(const Device& device, void* pointer,
                                               TensorLayout layout);

/// Gives a contiguous `guest_tensor`. Its memory must last for the commands that the stream has
/// been given by the end of the operation that asks.
using GuestAllocator = std::function<Tensor(DType dtype, const Shape& shape)>;

/// A stream whose commands go straight to the framework's CUstream or hipStream_t, with no fence
/// and no wait between them, so that the framework may capture them in a graph. It takes only guest
/// tensors, and gets results and scratch memory from `allocate`. It keeps each kernel that it has
/// launched, so it must outlive the framework's work and graphs.
///
/// It takes what a graph can record. But on the host, which has no native streams, it is a stream
/// of its own that must be synchronized.
[[nodiscard]] CUBEDOCK_API Stream guest_stream(const Device& device, void* native_stream,
                                               GuestAllocator allocate);

}  // namespace cubedock

// The functions that PyTorch's pluggable allocator calls. They use neither Python nor PyTorch.
#pragma once

#include "torch_graphs.hpp"

#include <cubedock/export.hpp>
#include <cubedock/runtime.hpp>

#include <cstddef>
#include <string>

namespace cubedock::python {

/// The functions below then take memory from the devices of `backend`, until the process ends.
/// PyTorch gives them no context, so only the first call counts.
void start_torch_allocator(const Runtime& runtime, const std::string& backend);

}  // namespace cubedock::python

extern "C" {

/// Throws what PyTorch raises as its OutOfMemoryError, or else as a RuntimeError.
CUBEDOCK_API void* cubedock_torch_allocate(std::size_t size, int device, void* stream);
CUBEDOCK_API void cubedock_torch_free(void* pointer, std::size_t size, int device,
                                      void* stream) noexcept;
CUBEDOCK_API void cubedock_torch_record_stream(void* pointer, void* stream);
CUBEDOCK_API void cubedock_torch_empty_cache();
/// PyTorch also passes the first a function that tells the capture's streams. The driver does too.
CUBEDOCK_API void cubedock_torch_begin_capture(int device, cubedock::python::PoolId pool);
CUBEDOCK_API void cubedock_torch_end_capture(int device, cubedock::python::PoolId pool);
CUBEDOCK_API void cubedock_torch_release_pool(int device, cubedock::python::PoolId pool);
}

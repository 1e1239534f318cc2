// Three small kernels, in whichever form a device takes.
#pragma once

#include <cubedock/cubedock.hpp>

#include <optional>

namespace cubedock::test {

/// The source of `axpy`, `count` or `reverse`, for a device that compiles one.
[[nodiscard]] std::optional<Code> source_of(const Device& device, const std::string& name);
[[nodiscard]] Kernel kernel_in(const Device& device, const Code& code, const std::string& name);

/// (writes y, reads x, float a, uint32 n): y += a * x, with a unit for each element.
[[nodiscard]] Kernel axpy_kernel(const Device& device);
/// (writes counts, uint32 n): adds one to the i32 at each cube's index.
[[nodiscard]] Kernel count_kernel(const Device& device);
/// (writes values): reverses each cube's floats through shared memory.
[[nodiscard]] Kernel reverse_kernel(const Device& device);

/// y += a * x over whole vectors.
void axpy(const Stream& stream, const Kernel& kernel, const Tensor& y, const Tensor& x, float a);

}  // namespace cubedock::test

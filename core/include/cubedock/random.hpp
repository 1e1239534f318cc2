// Random numbers from a counter. A seed names an endless sequence, and a tensor takes its elements
// in row-major order from the offset on.
#pragma once

#include <cubedock/stream.hpp>

namespace cubedock {

struct RandomOptions {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  /// One integer that is added to the offset as the kernel runs, so that a graph's replays differ.
  Tensor device_offset{};
};

/// From 0 to below 1, with the same bits on every backend.
[[nodiscard]] CUBEDOCK_API Tensor random_uniform(const Stream& stream, const Shape& shape,
                                                 const RandomOptions& options,
                                                 DType dtype = DType::F32);
CUBEDOCK_API void random_uniform_into(const Stream& stream, const Tensor& y,
                                      const RandomOptions& options);

/// With mean 0 and variance 1.
[[nodiscard]] CUBEDOCK_API Tensor random_normal(const Stream& stream, const Shape& shape,
                                                const RandomOptions& options,
                                                DType dtype = DType::F32);
CUBEDOCK_API void random_normal_into(const Stream& stream, const Tensor& y,
                                     const RandomOptions& options);

}  // namespace cubedock

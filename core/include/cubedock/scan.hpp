// Running sums.
#pragma once

#include <cubedock/stream.hpp>

#include <optional>

namespace cubedock {

struct ScanOptions {
  std::optional<int> axis{};  ///< A tensor of rank 1 needs none.
  /// The elements are converted to it first. Without it, sums of integers are i64.
  std::optional<DType> dtype{};
  bool include_initial = false;  ///< Whether the result starts with a 0, and so is one longer.
};

[[nodiscard]] CUBEDOCK_API Tensor cumulative_sum(const Stream& stream, const Tensor& x,
                                                 const ScanOptions& options = {});
CUBEDOCK_API void cumulative_sum_into(const Stream& stream, const Tensor& y, const Tensor& x,
                                      const ScanOptions& options = {});

}  // namespace cubedock

// Sorting along an axis. It is stable, and NaN is greater than any number. Indices are i64.
#pragma once

#include <cubedock/stream.hpp>

namespace cubedock {

struct SortOptions {
  int axis = -1;
  bool descending = false;
};

[[nodiscard]] CUBEDOCK_API Tensor sort(const Stream& stream, const Tensor& x,
                                       const SortOptions& options = {});
CUBEDOCK_API void sort_into(const Stream& stream, const Tensor& y, const Tensor& x,
                            const SortOptions& options = {});
[[nodiscard]] CUBEDOCK_API Tensor argsort(const Stream& stream, const Tensor& x,
                                          const SortOptions& options = {});
CUBEDOCK_API void argsort_into(const Stream& stream, const Tensor& indices, const Tensor& x,
                               const SortOptions& options = {});

struct TopKOptions {
  int axis = -1;
  bool largest = true;
};

struct TopK {
  Tensor values{};
  Tensor indices{};
};

/// The first k of the sorted elements, with their indices.
[[nodiscard]] CUBEDOCK_API TopK top_k(const Stream& stream, const Tensor& x, std::uint64_t k,
                                      const TopKOptions& options = {});
CUBEDOCK_API void top_k_into(const Stream& stream, const TopK& result, const Tensor& x,
                             std::uint64_t k, const TopKOptions& options = {});

}  // namespace cubedock

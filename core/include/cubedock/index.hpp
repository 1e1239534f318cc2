// Reading and writing at indices that are on the device.
//
// Indices have any integer type, and a negative one counts from the end. One that is out of bounds
// reads 0, and what is written there is dropped.
#pragma once

#include <cubedock/stream.hpp>

#include <optional>

namespace cubedock {

struct TakeOptions {
  std::optional<int> axis{};  ///< With none, the indices count through x in row-major order.
};

/// The result has the shape of x, with that of the indices in place of the axis.
[[nodiscard]] CUBEDOCK_API Tensor take(const Stream& stream, const Tensor& x, const Tensor& indices,
                                       const TakeOptions& options = {});
CUBEDOCK_API void take_into(const Stream& stream, const Tensor& y, const Tensor& x,
                            const Tensor& indices, const TakeOptions& options = {});

/// The reverse: it writes where `take` would read. The values broadcast to what that would give.
/// Of an index that is repeated, the last wins.
CUBEDOCK_API void put(const Stream& stream, const Tensor& x, const Tensor& indices,
                      const Tensor& values, const TakeOptions& options = {});

struct AlongAxisOptions {
  int axis = -1;
};

/// The indices have the rank of x, and broadcast with it along the other axes.
[[nodiscard]] CUBEDOCK_API Tensor take_along_axis(const Stream& stream, const Tensor& x,
                                                  const Tensor& indices,
                                                  const AlongAxisOptions& options = {});
CUBEDOCK_API void take_along_axis_into(const Stream& stream, const Tensor& y, const Tensor& x,
                                       const Tensor& indices, const AlongAxisOptions& options = {});

struct IndexAddOptions {
  int axis = 0;
  double alpha = 1;
};

/// x, with alpha times slice i of the source added to its slice `indices[i]`. `y` may be exactly x.
[[nodiscard]] CUBEDOCK_API Tensor index_add(const Stream& stream, const Tensor& x,
                                            const Tensor& indices, const Tensor& source,
                                            const IndexAddOptions& options = {});
CUBEDOCK_API void index_add_into(const Stream& stream, const Tensor& y, const Tensor& x,
                                 const Tensor& indices, const Tensor& source,
                                 const IndexAddOptions& options = {});

}  // namespace cubedock

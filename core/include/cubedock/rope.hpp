// The rotary position embedding.
#pragma once

#include <cubedock/stream.hpp>

#include <optional>

namespace cubedock {

struct RopeOptions {
  double base = 10000;   ///< Pair i has the frequency base^(−2i / rotary_size).
  Tensor frequencies{};  ///< One for each pair, in place of those.
  double scale = 1;      ///< Multiplies each position.
  /// So many elements of a head are turned, and the others are copied. By default all are.
  std::optional<std::uint64_t> rotary_size{};
  /// Whether a pair is two neighbours, or else an element of each half.
  bool interleaved = false;
};

/// The last axis of x is a head, and the positions broadcast to its other axes. Each pair is turned
/// by its head's position times its own frequency. `y` may be exactly x.
[[nodiscard]] CUBEDOCK_API Tensor rope(const Stream& stream, const Tensor& x,
                                       const Tensor& positions, const RopeOptions& options = {});
CUBEDOCK_API void rope_into(const Stream& stream, const Tensor& y, const Tensor& x,
                            const Tensor& positions, const RopeOptions& options = {});

}  // namespace cubedock

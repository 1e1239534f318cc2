// Tensors on the host, byte for byte as they lie on the device.
#pragma once

#include <cubedock/tensor.hpp>

#include <cstddef>
#include <vector>

namespace cubedock::conform {

using Bytes = std::vector<std::byte>;

/// Any number of these read as NaN in every float type.
inline constexpr std::byte nan_byte{0xff};

struct HostTensor {
  TensorLayout layout{};
  Bytes bytes{};  ///< The whole buffer, with its guards. Empty for no tensor.

  /// Every byte is `background`.
  [[nodiscard]] static HostTensor filled(const TensorLayout& layout, std::byte background);

  /// Sets the elements, in row-major order, rounding them to their type.
  void store(const std::vector<double>& values);
  /// Sets each byte of the elements, and leaves what lies around and between them.
  void paint(std::byte value);
  /// The elements in row-major order, broadcast to `shape`.
  [[nodiscard]] std::vector<double> load(const Shape& shape) const;
};

}  // namespace cubedock::conform

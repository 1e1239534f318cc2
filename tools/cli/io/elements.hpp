// Host data whose type is known only at run time.
#pragma once

#include <cubedock/dtype.hpp>

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace cubedock::tool {

[[nodiscard]] inline double element_at(DType dtype, std::span<const std::byte> bytes,
                                       std::size_t index) {
  return visit_dtype(dtype, [&](auto element) {
    std::memcpy(&element, bytes.data() + index * sizeof element, sizeof element);
    return static_cast<double>(element);
  });
}

/// `count` elements, of which number i is `value(i)` rounded to `dtype`.
template <class Function>
[[nodiscard]] std::vector<std::byte> make_elements(DType dtype, std::size_t count, Function value) {
  std::vector<std::byte> bytes(count * size_of(dtype));
  visit_dtype(dtype, [&]<class T>(T) {
    for (std::size_t index = 0; index < count; ++index) {
      const T element = element_cast<T>(value(index));
      std::memcpy(bytes.data() + index * sizeof element, &element, sizeof element);
    }
  });
  return bytes;
}

}  // namespace cubedock::tool

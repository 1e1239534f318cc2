// NumPy's .npy format: versions 1 to 3, either byte order, C or Fortran order.
#pragma once

#include <cubedock/tensor.hpp>

#include <cstddef>
#include <cstring>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubedock::tool {

using ElementLoader = long double (*)(const std::byte*);

template <class T>
long double load_element(const std::byte* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

struct NpyArray {
  std::string file{};
  std::string type{};  ///< NumPy's kind and size, such as "f4": a float, an integer or a bool.
  Shape shape{};
  bool fortran_order = false;
  std::vector<std::byte> data{};  ///< In the host's byte order.

  /// The type that holds the elements as they are, if there is one.
  [[nodiscard]] std::optional<DType> dtype() const;
  /// Reads an element of `data`, given its address. No integer is rounded.
  [[nodiscard]] ElementLoader loader() const;
  [[nodiscard]] std::size_t element_size() const;
  /// Rounds the elements to `target`. Throws where one does not fit.
  [[nodiscard]] std::vector<std::byte> converted(DType target) const;
};

[[nodiscard]] NpyArray read_npy(const std::filesystem::path& file);

/// `data` is row-major. bf16 and e4m3, which NumPy lacks, are widened to f32.
void write_npy(const std::filesystem::path& file, DType dtype, const Shape& shape,
               std::span<const std::byte> data);

}  // namespace cubedock::tool

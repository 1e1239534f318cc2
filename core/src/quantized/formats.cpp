#include "quantized/formats.hpp"

#include "execution/tensors/view.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

namespace cubedock::detail::quantized {

Arrangement Arrangement::of(BlockFormat format, PackedFor packing, std::uint64_t n) {
  if (packing == PackedFor::None) return {format};
  const bool is_processor = packing == PackedFor::Cpu;
  const std::uint16_t chunk_size = is_processor ? 4 : piece_size;
  // With 16 rows, every block starts on 16 bytes.
  for (std::uint16_t rows = is_processor ? 16 : 32; rows >= 16; rows /= 2) {
    if (align_up(n, rows) - n <= n / 20) return {format, rows, chunk_size};
  }
  return {format};
}

Shape Arrangement::bytes_shape(const Shape& shape) const {
  if (format > BlockFormat::Int4G128) reject("the format is none of its enumerators");
  if (shape.size() < 2) {
    reject("a quantised tensor has the shape [..., n, k], not {}", format_shape(shape));
  }
  const auto values = static_cast<std::uint64_t>(info().values);
  if (shape.back() % values != 0) {
    reject("k is {}, which is no multiple of the {} values of a {} block", shape.back(), values,
           to_string(format));
  }
  Shape bytes = shape;
  bytes.end()[-2] = divide_up(shape.end()[-2], std::uint64_t{group_rows});
  bytes.back() = saturating_multiply(shape.back() / values, stride());
  return bytes;
}

}  // namespace cubedock::detail::quantized

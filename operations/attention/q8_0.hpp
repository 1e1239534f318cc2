// Keys and values in blocks of Q8_0. A call has their plain bytes, as u8.
#pragma once

#include "quantized/formats.hpp"

#include <cubedock/lang/tensor.hpp>

namespace cubedock::operations::attention {

inline constexpr detail::quantized::Arrangement q8_0{BlockFormat::Q8_0};

[[nodiscard]] inline bool is_q8_0(const detail::View& cache) { return cache.dtype == DType::U8; }

/// With the shape of the values, and a type that stands for theirs.
[[nodiscard]] inline detail::View as_values(detail::View cache) {
  if (!is_q8_0(cache)) return cache;
  cache.dtype = DType::F32;
  std::uint64_t& size = cache.shape[cache.rank - 1];
  size = size / q8_0.info().size() * q8_0.info().values;
  return cache;
}

/// Neighbours in one block, as f32. The bytes are u8, or as `as_bodies` gives them. Unlike a strip,
/// they need not be the whole block, so that a plane's lanes can lie along it.
[[nodiscard]] lang::Value<> read_q8_0(const lang::Tensor<>& bytes,
                                      const std::vector<lang::Index>& leading,
                                      const lang::Index& row, const lang::Index& column, int width);

}  // namespace cubedock::operations::attention

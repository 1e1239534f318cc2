// Element types on the device, and groups of four that move with one instruction.
#pragma once

#include "kernels/platform.cuh"

#include <cubedock/dtype.hpp>

#include <cstdint>
#include <type_traits>

namespace cubedock::gpu {

// Kernel names are built from these.
using f16 = Float16;
using bf16 = BFloat16;
using e4m3 = Float8E4M3;
using f32 = float;
using f64 = double;
using i8 = std::int8_t;
using i32 = std::int32_t;

template <class Input>
using Accumulator = std::conditional_t<std::is_integral_v<Input>, i32,
                                       std::conditional_t<std::is_same_v<Input, f64>, f64, f32>>;

template <class T>
CUBEDOCK_DEVICE Accumulator<T> widen(T value) {
  if constexpr (std::is_same_v<T, f16>) {
    return f16_bits_to_float(value.bits);
  } else if constexpr (std::is_same_v<T, bf16>) {
    return __uint_as_float(std::uint32_t{value.bits} << 16);
  } else {
    return value;
  }
}

template <class T>
CUBEDOCK_DEVICE T narrow(Accumulator<T> value) {
  T result;
  if constexpr (std::is_same_v<T, f16>) {
    result.bits = float_to_f16_bits(value);
  } else if constexpr (std::is_same_v<T, bf16>) {
#ifdef CUBEDOCK_HAS_BF16_CONVERSION
    result.bits = float_to_bf16_bits(value);
#else
    const std::uint32_t bits = __float_as_uint(value);
    result.bits = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  } else {
    result = value;
  }
  return result;
}

/// One rounding for floats, whatever the compiler would contract. Integers wrap.
CUBEDOCK_DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
CUBEDOCK_DEVICE f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }
CUBEDOCK_DEVICE i32 multiply_add(i32 a, i32 b, i32 c) {
  return static_cast<i32>(static_cast<std::uint32_t>(a) * b + c);
}

template <class T>
inline constexpr unsigned quad_alignment = sizeof(T) < 4 ? 4 * sizeof(T) : 16;

template <class T>
struct alignas(quad_alignment<T>) Quad {
  T values[4];

  CUBEDOCK_DEVICE T& operator[](int i) { return values[i]; }
  CUBEDOCK_DEVICE const T& operator[](int i) const { return values[i]; }
};

/// sum += factor * quad
template <class T>
CUBEDOCK_DEVICE void accumulate(Quad<T>& sum, const Quad<T>& quad, T factor = 1) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sum[i] = multiply_add(factor, quad[i], sum[i]);
}

template <class T>
CUBEDOCK_DEVICE Quad<T>& quad_at(T* first) {
  return *reinterpret_cast<Quad<T>*>(first);
}

template <class T>
CUBEDOCK_DEVICE const Quad<T>& quad_at(const T* first) {
  return *reinterpret_cast<const Quad<T>*>(first);
}

/// To global memory.
template <class T>
CUBEDOCK_DEVICE void store_aligned(T* first, const Quad<T>& quad) {
  struct Pieces {
    std::uint32_t words[sizeof quad / alignof(Quad<T>)][alignof(Quad<T>) / 4];
  };
  const auto pieces = __builtin_bit_cast(Pieces, quad);
  store_words(first, pieces.words[0]);
  if constexpr (sizeof(T) == 8) store_words(first + 2, pieces.words[1]);
}

/// Four elements as they come from memory. Narrow ones stay in whole words until they are used,
/// since taking a word apart would wait for its load.
template <class T>
struct alignas(quad_alignment<T>) PackedQuad {
  static constexpr bool narrow = sizeof(T) < 4;
  using Bits = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;

  std::conditional_t<narrow, std::uint32_t, T> words[narrow ? sizeof(T) : 4];

  CUBEDOCK_DEVICE static PackedQuad load(const T* first) {
    return *reinterpret_cast<const PackedQuad*>(first);
  }

  /// The first `count` of four elements that lie `stride` apart, then zeros.
  CUBEDOCK_DEVICE static PackedQuad gather(const T* first, std::uint64_t stride, int count) {
    PackedQuad quad{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (narrow) {
        const std::uint32_t bits = i < count ? reinterpret_cast<const Bits*>(first)[i * stride] : 0;
        quad.words[i * sizeof(T) / 4] |= bits << (i * sizeof(T) % 4 * 8);
      } else if (i < count) {
        quad.words[i] = first[i * stride];
      }
    }
    return quad;
  }

  CUBEDOCK_DEVICE T operator[](int i) const {
    if constexpr (narrow) {
      const auto bits = static_cast<Bits>(words[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8));
      return __builtin_bit_cast(T, bits);
    } else {
      return words[i];
    }
  }

  CUBEDOCK_DEVICE Quad<Accumulator<T>> widened() const {
    return {{widen((*this)[0]), widen((*this)[1]), widen((*this)[2]), widen((*this)[3])}};
  }
};

}  // namespace cubedock::gpu

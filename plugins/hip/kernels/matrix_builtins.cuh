// The matrix instructions themselves. Part of matrix_instructions.cuh.
#pragma once

namespace cubedock::gpu {

/// As the builtins take it: f16 as `_Float16`, and bf16 as its bits in a `short`.
template <class T, int Count>
CUBEDOCK_DEVICE auto native(const Registers<T, Count>& registers) {
  using Element = std::conditional_t<std::is_same_v<T, f16>, _Float16,
                                     std::conditional_t<std::is_same_v<T, bf16>, short, T>>;
  using Vector __attribute__((ext_vector_type(Count))) = Element;
  return __builtin_bit_cast(Vector, registers);
}

/// Defines `name(a, b, sums)` for one type. It is a template so that only the targets that call it
/// need the instruction.
#define CUBEDOCK_INSTRUCTION(name, type, builtin, ...)                                          \
  template <int Length, class Sums>                                                             \
  CUBEDOCK_DEVICE Sums name(const Registers<type, Length>& a, const Registers<type, Length>& b, \
                            const Sums& sums) {                                                 \
    return __builtin_bit_cast(                                                                  \
        Sums, __builtin_amdgcn_##builtin(native(a), native(b),                                  \
                                         native(sums) __VA_OPT__(, ) __VA_ARGS__));             \
  }

CUBEDOCK_INSTRUCTION(mfma_16x16x16, f16, mfma_f32_16x16x16f16, 0, 0, 0)
#ifdef __gfx908__
CUBEDOCK_INSTRUCTION(mfma_16x16x8, bf16, mfma_f32_16x16x8bf16, 0, 0, 0)

/// This card takes bf16 only two to a lane, so each half of a lane's four is a step.
template <class Sums>
CUBEDOCK_DEVICE Sums mfma_16x16x16(const Registers<bf16, 4>& a, const Registers<bf16, 4>& b,
                                   const Sums& sums) {
  const auto pair = [](const Registers<bf16, 4>& all, int first) {
    return Registers<bf16, 2>{{all.values[first], all.values[first + 1]}};
  };
  return mfma_16x16x8(pair(a, 2), pair(b, 2), mfma_16x16x8(pair(a, 0), pair(b, 0), sums));
}
#else
CUBEDOCK_INSTRUCTION(mfma_16x16x16, bf16, mfma_f32_16x16x16bf16_1k, 0, 0, 0)
#endif
CUBEDOCK_INSTRUCTION(wmma_gfx11, f16, wmma_f32_16x16x16_f16_w32)
CUBEDOCK_INSTRUCTION(wmma_gfx11, bf16, wmma_f32_16x16x16_bf16_w32)
CUBEDOCK_INSTRUCTION(wmma_gfx12, f16, wmma_f32_16x16x16_f16_w32_gfx12)
CUBEDOCK_INSTRUCTION(wmma_gfx12, bf16, wmma_f32_16x16x16_bf16_w32_gfx12)

#undef CUBEDOCK_INSTRUCTION

template <class Sums>
CUBEDOCK_DEVICE Sums mfma_16x16x4(f32 a, f32 b, const Sums& sums) {
  return __builtin_bit_cast(Sums,
                            __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, native(sums), 0, 0, 0));
}

}  // namespace cubedock::gpu

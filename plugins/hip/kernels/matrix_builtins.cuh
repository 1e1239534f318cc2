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
CUBEDOCK_INSTRUCTION(mfma_16x16x16, bf16, mfma_f32_16x16x16bf16_1k, 0, 0, 0)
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

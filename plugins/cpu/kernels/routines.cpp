// Highway includes this file, and through it the *-inl.hpp files, once for each instruction set.
#include "cpu/kernels/routines.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

// One target for each vector width. Scalable vectors cannot be kept in arrays.
#define HWY_DISABLED_TARGETS                                                          \
  (~(HWY_BASELINE_TARGETS | HWY_AVX2 | HWY_AVX3) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | \
   HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/routines.cpp"

// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
#include "cpu/kernels/highway-inl.hpp"
#include "cpu/kernels/vectors-inl.hpp"
#include "cpu/kernels/pack-inl.hpp"
#include "cpu/kernels/multiply-inl.hpp"
#include "cpu/kernels/dot-inl.hpp"
#include "cpu/kernels/activation-inl.hpp"
#include "cpu/kernels/epilogue-inl.hpp"
// clang-format on

namespace cubedock::cpu::HWY_NAMESPACE {

template <class Input>
Routines routines_for(DType output) {
  using Sum = SumOf<Input>;
  Routines routines{.sum_type = dtype_of<Sum>,
                    .sum_size = sizeof(Sum),
                    .lanes = lanes<Sum>,
                    .panel_width = panel_vectors * lanes<Sum>,
                    .dot_width = dot_width,
                    .pack = pack<Input, OperandOf<Input>>,
                    .dot = {dot<Input, 1>, dot<Input, 2>, dot<Input, 4>},
                    .finish = finish<Sum, Sum>};
  list_partitions<Sum>(routines, std::make_index_sequence<panel_vectors>{});
  if (output == DType::F16) routines.finish = finish<float, Float16>;
  if (output == DType::BF16) routines.finish = finish<float, BFloat16>;
  return routines;
}

Routines routines(DType input, DType output) {
  switch (input) {
    case DType::F32: return routines_for<float>(output);
    case DType::F16: return routines_for<Float16>(output);
    case DType::BF16: return routines_for<BFloat16>(output);
    case DType::F64: return routines_for<double>(output);
    case DType::E4M3: return routines_for<Float8E4M3>(output);
    case DType::I8: return routines_for<std::int8_t>(output);
    default: break;
  }
  throw Error(ErrorCode::Unsupported,
              "there is no product of " + std::string{to_string(input)} + " operands");
}

constexpr std::uint64_t vector_bits = 8 * lanes<std::uint8_t>;

}  // namespace cubedock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubedock::cpu {

InstructionSet select_instruction_set(std::uint64_t max_vector_bits) {
  InstructionSet best{};
  const auto consider = [&](std::int64_t target, std::uint64_t bits, auto* routines) {
    if ((hwy::SupportedTargets() & target) != 0 && bits <= max_vector_bits &&
        bits > best.vector_bits) {
      best = {hwy::TargetName(target), bits, routines};
    }
  };
#define CUBEDOCK_CONSIDER(target, space) consider(target, space::vector_bits, space::routines);
  HWY_VISIT_TARGETS(CUBEDOCK_CONSIDER)
  if (best.routines == nullptr) {
    throw Error(ErrorCode::Unavailable, "this build has no vector code within max_vector_bits");
  }
  return best;
}

}  // namespace cubedock::cpu
#endif

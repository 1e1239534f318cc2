// Conversions between f16 and f32. A device's own may round towards zero or flush subnormal numbers
// unless it has the modes that forbid it, and integers then do the work.
#include "lang/spirv/writer.hpp"

namespace cubedock::lang::spirv {
namespace {

constexpr std::uint32_t exact_halves = sdk::spirv_float16 |
                                       for_width(sdk::spirv_keeps_infinities, 16) |
                                       for_width(sdk::spirv_keeps_subnormals, 16);

/// The two types' fractions differ by so many bits, and their exponents by `rebias`.
constexpr int fraction_shift = 13, rebias = (127 - 15) << 23;
constexpr int half_sign = 0x8000, half_infinity = 0x7c00, least_normal_half = 0x400;
constexpr int single_infinity = 0x7f800000;

Result is_below(Writer& out, Result bits, int limit) {
  return out.test(Opcode::ULessThan, bits, out.word(limit));
}

Result convert_strictly(Writer& out, Word type, Result x) {
  const Result converted = out.emit(Opcode::FConvert, type, x);
  out.decorate(converted.id, Decoration::NoContraction);
  return converted;
}

}  // namespace

Result from_half(Writer& out, Result bits) {
  const Word single = out.type_of(ir::Type::F32);
  if (out.has(exact_halves)) {
    const Result pair = out.bitcast(out.vector_type(out.half_type(), 2), bits);
    return convert_strictly(out, single,
                            out.emit(Opcode::CompositeExtract, out.half_type(), pair, 0));
  }
  const Result size = out.with(Opcode::BitwiseAnd, bits, half_sign - 1);
  const Result moved = out.with(Opcode::ShiftLeftLogical, size, fraction_shift);
  const Result normal = out.with(Opcode::IAdd, moved, rebias);
  const Result special = out.with(Opcode::BitwiseOr, moved, single_infinity);
  const Result steps = out.emit(Opcode::ConvertSToF, single, size);
  const Result subnormal =
      out.bitcast(bits.type, out.apply(Opcode::FMul, steps, out.real(ir::Type::F32, 0x1p-24)));

  Result result = out.select(is_below(out, size, half_infinity), normal, special);
  result = out.select(is_below(out, size, least_normal_half), subnormal, result);
  const Result sign =
      out.with(Opcode::ShiftLeftLogical, out.with(Opcode::BitwiseAnd, bits, half_sign), 16);
  return out.bitcast(single, out.apply(Opcode::BitwiseOr, result, sign));
}

Result to_half(Writer& out, Result x) {
  const Word integer = out.type_of(ir::Type::I32);
  if (out.has(exact_halves | for_width(sdk::spirv_rounds_to_even, 16))) {
    const Result zero = out.constant(Opcode::ConstantNull, out.half_type());
    const Result half =
        out.bitcast(integer, out.join({convert_strictly(out, out.half_type(), x), zero}));
    // NVIDIA's driver would skip the rounding where the result goes back to f32.
    return out.apply(Opcode::BitwiseOr, half, out.hidden_zero());
  }
  const Result bits = out.bitcast(integer, x);
  const Result size = out.with(Opcode::BitwiseAnd, bits, INT32_MAX);
  const Result odd =
      out.with(Opcode::BitwiseAnd, out.with(Opcode::ShiftRightLogical, size, fraction_shift), 1);
  const Result raised = out.with(Opcode::IAdd, out.apply(Opcode::IAdd, size, odd),
                                 (1 << (fraction_shift - 1)) - 1 - rebias);
  const Result rounded = out.with(Opcode::ShiftRightLogical, raised, fraction_shift);
  const Result normal = out.apply(Extended::UMin, rounded, out.word(half_infinity));
  const Result steps =
      out.apply(Opcode::FMul, out.bitcast(x.type, size), out.real(ir::Type::F32, 0x1p24));
  const Result subnormal =
      out.emit(Opcode::ConvertFToS, integer, out.apply(Extended::RoundEven, steps));

  Result result =
      out.select(is_below(out, size, single_infinity + 1), normal, out.word(half_sign - 1));
  result = out.select(is_below(out, size, (least_normal_half << fraction_shift) + rebias),
                      subnormal, result);
  const Result sign =
      out.with(Opcode::BitwiseAnd, out.with(Opcode::ShiftRightLogical, bits, 16), half_sign);
  return out.apply(Opcode::BitwiseOr, result, sign);
}

}  // namespace cubedock::lang::spirv

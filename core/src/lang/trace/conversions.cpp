// Conversions between the element types, from the few that the IR has.
#include "lang/trace/operands.hpp"

#include <cmath>

namespace cubedock::lang {
namespace {

using ir::Builder;

Id bits_of_real(Builder& code, Id x) { return code.convert(Op::Reinterpret, Type::I32, x); }

/// Drops so many low bits, and rounds to nearest even.
Id round_off(Builder& code, Id bits, int count) {
  const Id odd = code.with(Op::And, code.with(Op::ShiftRightUnsigned, bits, count), 1);
  const Id raised = code.apply(Op::Add, code.with(Op::Add, bits, (1 << (count - 1)) - 1), odd);
  return code.with(Op::ShiftRightUnsigned, raised, count);
}

Id to_e4m3(Builder& code, Id x) {
  const Id size = code.apply(Op::Absolute, x);
  const Id capped = code.apply(Op::Minimum, size, code.real(Type::F32, 448));
  const Id normal =
      code.with(Op::Subtract, round_off(code, bits_of_real(code, capped), 20), 120 << 3);
  const Id steps =
      code.apply(Op::Round, code.apply(Op::Multiply, capped, code.real(Type::F32, 512)));
  const Id finite = code.select(code.apply(Op::Less, size, code.real(Type::F32, 0x1p-6)),
                                code.convert(Op::Convert, Type::I32, steps), normal);
  const Id sign =
      code.with(Op::And, code.with(Op::ShiftRightUnsigned, bits_of_real(code, x), 24), 0x80);
  const Id is_nan = code.apply(Op::NotEqual, x, x);
  return code.apply(Op::Or, code.select(is_nan, code.integer(Type::I32, 0x7f), finite), sign);
}

/// Of the two F32 around an inexact value, the odd one. A second rounding then gives what a single
/// one would have.
Id round_to_odd(Builder& code, Id x) {
  if (code.type_of(x) == Type::F64) {
    const Id nearest = code.convert(Op::Convert, Type::F32, x);
    const Id size = code.apply(Op::Absolute, x);
    const Id found = code.apply(Op::Absolute, code.convert(Op::Convert, Type::F64, nearest));
    const Id bits = bits_of_real(code, nearest);
    const Id odd =
        code.select(code.apply(Op::Less, size, found), code.with(Op::Subtract, bits, 1), bits);
    return code.select(code.apply(Op::Equal, size, found), nearest,
                       code.convert(Op::Reinterpret, Type::F32, code.with(Op::Or, odd, 1)));
  }
  // Each step keeps 12 bits or more, of which the lowest tells whether any was dropped.
  for (const int dropped : {12, 24, 36, 48}) {
    const std::int64_t limit = std::int64_t{1} << (dropped + 12);
    if (code.range(x).is_within(-limit, limit)) break;
    const std::int64_t low = (std::int64_t{1} << dropped) - 1;
    const Id sticky = code.apply(Op::Or, x, code.with(Op::Add, code.with(Op::And, x, low), low));
    const Id is_small = code.with(Op::LessUnsigned, code.with(Op::Add, x, limit), 2 * limit);
    x = code.select(is_small, x, code.with(Op::And, sticky, ~low));
  }
  return code.convert(Op::Convert, Type::F32, x);
}

Id saturate(Builder& code, Id x, DType to) {
  const Type real = code.type_of(x);
  const Type whole = size_of(to) == 8 || to == DType::U32 ? Type::I64 : Type::I32;
  const bool is_signed = to != DType::U8 && to != DType::U32;
  const int bits = static_cast<int>(8 * size_of(to)) - (is_signed ? 1 : 0);
  const auto most = static_cast<std::int64_t>((std::uint64_t{1} << bits) - 1);
  const double limit = std::ldexp(1, bits);

  const Id raised = code.apply(Op::Maximum, x, code.real(real, is_signed ? -limit : 0));
  const Id beyond =
      code.select(code.apply(Op::Equal, x, x), code.integer(whole, most), code.integer(whole, 0));
  const Id result = code.select(code.apply(Op::Less, x, code.real(real, limit)),
                                code.convert(Op::Convert, whole, raised), beyond);
  code.refine(result, {is_signed ? -most - 1 : 0, most});
  return to == DType::U32 ? code.narrow(result) : result;
}

}  // namespace

Id widen(Builder& code, Id x, DType dtype) {
  if (dtype == DType::F16) return code.convert(Op::FromHalf, Type::F32, x);
  if (dtype == DType::BF16) {
    return code.convert(Op::Reinterpret, Type::F32, code.with(Op::ShiftLeft, x, 16));
  }
  if (dtype != DType::E4M3) return x;
  // In an f16's fields, the value is too small by the difference of the biases.
  const Id size = code.with(Op::And, x, 0x7f);
  const Id moved = code.select(code.with(Op::Equal, size, 0x7f), code.integer(Type::I32, 0x7e00),
                               code.with(Op::ShiftLeft, size, 7));
  const Id half =
      code.apply(Op::Or, moved, code.with(Op::ShiftLeft, code.with(Op::And, x, 0x80), 8));
  return code.apply(Op::Multiply, widen(code, half, DType::F16), code.real(Type::F32, 256));
}

Id settle(Builder& code, Id x, DType dtype) {
  switch (dtype) {
    case DType::F16: return code.convert(Op::ToHalf, Type::I32, x);
    case DType::BF16:
      if (packs_halves())
        return code.emit({.op = Op::ToHalf, .type = Type::I32, .operands = {x}, .bits = 1});
      return code.select(code.apply(Op::NotEqual, x, x), code.integer(Type::I32, 0x7fff),
                         round_off(code, bits_of_real(code, x), 16));
    case DType::E4M3: return to_e4m3(code, x);
    case DType::U8: return code.with(Op::And, x, 0xff);
    case DType::I8:
      if (code.range(x).is_within(-128, 127)) return x;
      return code.with(Op::ShiftRight, code.with(Op::ShiftLeft, x, 24), 24);
    default: return x;
  }
}

Id convert(Builder& code, Id x, DType from, DType to) {
  if (from == to) return x;
  x = widen(code, x, from);
  if (to == DType::Bool) {
    return code.invert(code.apply(Op::Equal, x, code.integer(code.type_of(x), 0)));
  }
  if (from == DType::Bool) {
    const auto one = static_cast<std::int64_t>(bits_of(true, to));
    return code.select(x, code.integer(type_of(to), one), code.integer(type_of(to), 0));
  }
  if (is_float(from) && is_integer(to)) return saturate(code, x, to);

  const Op op = from == DType::U32 ? Op::ConvertUnsigned : Op::Convert;
  if (is_integer(to)) {
    return to == DType::I64 ? code.convert(op, Type::I64, x) : settle(code, code.narrow(x), to);
  }
  if (!is_narrow_float(to)) return code.convert(op, type_of(to), x);
  // An integer that is inexact in an f32 is beyond the range of the other two.
  if (is_integer(from) && to == DType::BF16) x = round_to_odd(code, code.convert(op, Type::I64, x));
  if (from == DType::F64) x = round_to_odd(code, x);
  return settle(code, code.type_of(x) == Type::F32 ? x : code.convert(op, Type::F32, x), to);
}

Id to_bits(Builder& code, Id x, DType dtype) {
  switch (dtype) {
    case DType::Bool: return convert(code, x, dtype, DType::I32);
    case DType::I8: return code.with(Op::And, x, 0xff);
    case DType::F32: return bits_of_real(code, x);
    case DType::F64: return code.convert(Op::Reinterpret, Type::I64, x);
    default: return x;
  }
}

Id from_bits(Builder& code, Id bits, DType dtype) {
  switch (dtype) {
    case DType::Bool: return convert(code, bits, DType::I32, dtype);
    case DType::I8: return settle(code, bits, dtype);
    case DType::F32:
    case DType::F64: return code.convert(Op::Reinterpret, type_of(dtype), bits);
    default: return bits;
  }
}

}  // namespace cubedock::lang

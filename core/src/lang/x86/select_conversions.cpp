#include "lang/x86/selector.hpp"

#include <bit>

namespace cubedock::lang::x86 {
namespace {

constexpr std::uint64_t bits_of_double(double x) { return std::bit_cast<std::uint64_t>(x); }

}  // namespace

Value Selector::widen(Opcode op, Type type, Reg x) {
  return {type, vector(op, x), vector(op, vector(Opcode::HighHalf, x))};
}

Value Selector::narrow(Opcode op, Type type, const Value& x) {
  return {type, vector(Opcode::JoinHalves, vector(op, x.low), vector(op, x.high))};
}

Reg Selector::low_words(const Value& x) {
  const std::uint32_t half = lanes() / 2;
  const Value order =
      table(Type::I32, [&](std::uint32_t i) { return i % half / 2 * 4 + i / half * 2 + i % 2; });
  return vector(Opcode::vpermd, order.low, vector(Opcode::EvenWords, x.low, x.high));
}

Reg Selector::pack(const Value& x, std::uint32_t size) {
  if (has_avx512_) return vector(Opcode::vpmovdw, spread(x).low);
  Reg packed = spread(with(Op::And, x, (1U << 8 * size) - 1)).low;
  packed = vector(Opcode::vpackusdw, packed, packed);
  if (size == 1) packed = vector(Opcode::vpackuswb, packed, packed);
  const Value order = table(Type::I32, [&](std::uint32_t i) { return i / size * 4 + i % size; });
  return vector(Opcode::vpermd, order.low, packed);
}

Value Selector::convert(Op op, Type type, const Value& x) {
  using enum Opcode;
  if (op == Op::Reinterpret) return (is_uniform(x) ? x : spread(x)).as(type);
  if (is_uniform(x) && is_integer(x.type) && is_integer(type) && op != Op::ToHalf) {
    if (op == Op::ConvertUnsigned) return x.as(type);
    if (known(x) && known(x) <= INT32_MAX) return x.as(type);
    return scalar(type == Type::I64 ? SignExtend : LowHalf, x).as(type);
  }
  const Value from = spread(x);
  if (op == Op::FromHalf) return {type, vector(vcvtph2ps, pack(from, 2))};
  if (op == Op::ToHalf) return {type, vector(vpmovzxwd, vector(ToHalves, from.low))};
  if (op == Op::ConvertUnsigned) {
    if (type == Type::F32) {
      return multiply_add(convert(Op::Convert, type, with(Op::ShiftRightUnsigned, from, 16)),
                          constant(type, std::bit_cast<std::uint32_t>(0x1p16F)),
                          convert(Op::Convert, type, with(Op::And, from, 0xffff)));
    }
    const Value wide = widen(vpmovzxdq, Type::I64, from.low);
    if (type == Type::I64) return wide;
    constexpr std::uint64_t shift = bits_of_double(0x1p52);
    return with(Op::Subtract, with(Op::Or, wide, shift).as(type), shift);
  }

  switch (x.type) {
    case Type::I32:
      if (type == Type::F32) return {type, vector(vcvtdq2ps, from.low)};
      return widen(type == Type::I64 ? vpmovsxdq : vcvtdq2pd, type, from.low);
    case Type::F32:
      if (type == Type::I32) return {type, vector(vcvttps2dq, from.low)};
      if (type == Type::F64) return widen(vcvtps2pd, type, from.low);
      return convert(op, type, convert(op, Type::F64, from));
    case Type::F64:
      if (type == Type::I64) return convert_wide_integers(type, from);
      return narrow(type == Type::I32 ? vcvttpd2dq : vcvtpd2ps, type, from);
    default:
      return type == Type::I32 ? Value{type, low_words(from)} : convert_wide_integers(type, from);
  }
}

/// Between I64 and floats, which AVX2 does in halves of 32 bits.
Value Selector::convert_wide_integers(Type type, const Value& x) {
  using enum Opcode;
  if (has_avx512_) {
    if (type == Type::F32) return narrow(vcvtqq2ps, type, x);
    const Opcode op = type == Type::F64 ? vcvtqq2pd : vcvttpd2qq;
    return lanewise(op, op, x).as(type);
  }
  if (type == Type::F32) {
    // The bits that an F64 lacks become one sticky bit, so that only the last step rounds.
    const Value sticky = with(Op::Add, with(Op::And, x, 0x7ff), 0x7ff);
    const Value shortened = with(Op::And, apply(Op::Or, x, sticky), ~std::uint64_t{0x7ff});
    constexpr std::uint64_t exact = std::uint64_t{1} << 53;
    const Value fits = with(Op::LessUnsigned, with(Op::Add, x, exact), 2 * exact);
    return narrow(vcvtpd2ps, type, convert_wide_integers(Type::F64, select(fits, x, shortened)));
  }
  if (type == Type::F64) {
    const Value low{Type::I32, low_words(x)};
    const Value high{Type::I32, low_words(with(Op::ShiftRightUnsigned, x, 32))};
    return multiply_add(convert(Op::Convert, type, high), constant(type, bits_of_double(0x1p32)),
                        convert(Op::ConvertUnsigned, type, low));
  }
  const Value whole = apply(Op::Truncate, x);
  const Value high = apply(Op::Floor, with(Op::Multiply, whole, bits_of_double(0x1p-32)));
  const Value low = multiply_add(high, constant(x.type, bits_of_double(-0x1p32)), whole);
  const Value upper = convert(Op::Convert, type, convert(Op::Convert, Type::I32, high));
  return apply(Op::Or, with(Op::ShiftLeft, upper, 32),
               with(Op::And, with(Op::Add, low, bits_of_double(0x1p52)).as(type), UINT32_MAX));
}

}  // namespace cubedock::lang::x86

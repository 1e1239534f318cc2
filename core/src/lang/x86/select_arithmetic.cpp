#include "lang/x86/selector.hpp"

#include <bit>
#include <cmath>

namespace cubedock::lang::x86 {
namespace {

/// x86's numbers for comparisons of floats.
enum Predicate : std::uint8_t {
  IsEqual = 0,
  IsUnordered = 3,
  IsNotEqual = 4,
  IsLess = 0x11,
  IsLessOrEqual = 0x12
};

constexpr std::uint64_t sign_bit(Type type) { return std::uint64_t{1} << (8 * size_of(type) - 1); }

bool is_nan_bits(Type type, std::uint64_t bits) {
  return type == Type::F64 ? std::isnan(std::bit_cast<double>(bits))
                           : std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
}

}  // namespace

Value Selector::with(Op op, const Value& a, std::uint64_t b) {
  const bool is_shift = op >= Op::ShiftLeft && op <= Op::ShiftRightUnsigned;
  return apply(op, a, constant(is_shift ? Type::I32 : a.type, b));
}

Value Selector::apply(Op op, const Value& x) {
  using enum Opcode;
  const auto round = [&](int mode) {
    return has_avx512_ ? lanewise(vrndscaleps, vrndscalepd, x, {}, mode | 8)
                       : lanewise(vroundps, vroundpd, x, {}, mode | 8);
  };
  const auto down = [&](const Value& y, int by) { return with(Op::ShiftRightUnsigned, y, by); };
  switch (op) {
    case Op::Negate: return lanewise(vxorps, vxorps, x, constant(x.type, sign_bit(x.type)));
    case Op::Absolute: return lanewise(vandps, vandps, x, constant(x.type, sign_bit(x.type) - 1));
    case Op::SquareRoot: return lanewise(vsqrtps, vsqrtpd, x);
    case Op::Round: return round(0);
    case Op::Floor: return round(1);
    case Op::Ceiling: return round(2);
    case Op::Truncate: return round(3);
    case Op::CountOnes: {
      if (is_uniform(x)) return scalar(CountOnes, x);
      Value sums = apply(Op::Subtract, x, with(Op::And, down(x, 1), 0x55555555));
      sums =
          apply(Op::Add, with(Op::And, sums, 0x33333333), with(Op::And, down(sums, 2), 0x33333333));
      sums = with(Op::And, apply(Op::Add, sums, down(sums, 4)), 0x0f0f0f0f);
      return down(with(Op::Multiply, sums, 0x01010101), 24);
    }
    default: {
      if (is_uniform(x)) return scalar(LeadingZeros, x);
      if (has_avx512_) return lanewise(vplzcntd, vplzcntd, x);
      Value filled = x;
      for (int by = 1; by < 32; by *= 2) filled = apply(Op::Or, filled, down(filled, by));
      return apply(Op::CountOnes, with(Op::Xor, filled, UINT32_MAX));
    }
  }
}

Value Selector::apply(Op op, const Value& a, const Value& b) {
  if (op >= Op::Equal) return compare(op, a, b);
  if (is_float(a.type)) return apply_to_floats(op, a, b);
  if (op == Op::Divide || op == Op::DivideUnsigned) return divide(op, a, b);
  if (op == Op::MultiplyHigh) return multiply_high(a, b);
  if (known(a) && known(b) && (op == Op::Add || op == Op::Multiply)) {
    return constant(a.type, op == Op::Add ? *known(a) + *known(b) : *known(a) * *known(b));
  }
  if (const auto by = known(b); op == Op::Multiply && by && std::has_single_bit(*by)) {
    return with(Op::ShiftLeft, a, std::countr_zero(*by));
  }
  if (is_uniform(a) && is_uniform(b)) return apply_to_scalars(op, a, b);
  if (op >= Op::ShiftLeft) return shift(op, a, b);
  if (a.type != Type::Bool || !has_avx512_) return apply_to_integers(op, a, b);
  const Opcode logic = op == Op::And ? Opcode::kandw : op == Op::Or ? Opcode::korw : Opcode::kxorw;
  return {a.type, code_.pure(Bank::Mask, {logic, 0, {spread(a).low, spread(b).low}})};
}

Value Selector::and_not(const Value& a, const Value& b) {
  const Opcode op = has_avx512_ ? Opcode::kandnw : Opcode::vandnps;
  return {Type::Bool, code_.pure(mask_bank(), {op, 0, {spread(b).low, spread(a).low}})};
}

Value Selector::choose(Relation relation, const Value& a, const Value& b, const Value& so,
                       const Value& otherwise) {
  return {so.type, code_.pure(Bank::General, {Opcode::Choose,
                                              size_of(a.type),
                                              {a.low, b.low, so.low, otherwise.low},
                                              static_cast<int>(relation)})};
}

Value Selector::apply_to_scalars(Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::Add: return known(a) == 0 ? b : known(b) == 0 ? a : scalar(Opcode::Add, a, b);
    case Op::Subtract: return scalar(Opcode::Subtract, a, b);
    case Op::Multiply: return scalar(Opcode::Multiply, a, b);
    case Op::Minimum: return choose(Relation::Less, a, b, a, b);
    case Op::Maximum: return choose(Relation::Less, a, b, b, a);
    case Op::And: return scalar(Opcode::And, a, b);
    case Op::Or: return scalar(Opcode::Or, a, b);
    case Op::Xor: return scalar(Opcode::Xor, a, b);
    case Op::ShiftLeft: return scalar(Opcode::ShiftLeft, a, b);
    case Op::ShiftRight: return scalar(Opcode::ShiftRight, a, b);
    default: return scalar(Opcode::ShiftRightUnsigned, a, b);
  }
}

Value Selector::apply_to_integers(Op op, const Value& a, const Value& b) {
  using enum Opcode;
  const bool is_missing = a.type == Type::I64 && !has_avx512_;
  switch (op) {
    case Op::Add: return lanewise(vpaddd, vpaddq, a, b);
    case Op::Subtract: return lanewise(vpsubd, vpsubq, a, b);
    case Op::And: return lanewise(vandps, vandps, a, b);
    case Op::Or: return lanewise(vorps, vorps, a, b);
    case Op::Xor: return lanewise(vxorps, vxorps, a, b);
    case Op::Minimum:
      return is_missing ? select(compare(Op::Less, a, b), a, b) : lanewise(vpminsd, vpminsq, a, b);
    case Op::Maximum:
      return is_missing ? select(compare(Op::Less, a, b), b, a) : lanewise(vpmaxsd, vpmaxsq, a, b);
    default: {
      if (!is_missing) return lanewise(vpmulld, vpmullq, a, b);
      const auto high = [&](const Value& x) { return with(Op::ShiftRightUnsigned, x, 32); };
      const auto times = [&](const Value& x, const Value& y) {
        return lanewise(vpmuludq, vpmuludq, x, y);
      };
      const Value across = apply(Op::Add, times(high(a), b), times(a, high(b)));
      return apply(Op::Add, times(a, b), with(Op::ShiftLeft, across, 32));
    }
  }
}

Value Selector::shift(Op op, const Value& x, const Value& count) {
  using enum Opcode;
  if (op == Op::ShiftRight && x.type == Type::I64 && !has_avx512_) {
    const Value sign = apply(Op::ShiftRightUnsigned, constant(x.type, sign_bit(x.type)), count);
    return apply(Op::Subtract, apply(Op::Xor, apply(Op::ShiftRightUnsigned, x, count), sign), sign);
  }
  if (const auto number = known(count)) {
    const auto by = static_cast<std::int64_t>(*number % 64);
    if (op == Op::ShiftLeft) return lanewise(vpslld, vpsllq, x, {}, by);
    return op == Op::ShiftRight ? lanewise(vpsrad, vpsraq, x, {}, by)
                                : lanewise(vpsrld, vpsrlq, x, {}, by);
  }
  const Value by = x.type == Type::I64 ? convert(Op::ConvertUnsigned, x.type, count) : count;
  if (op == Op::ShiftLeft) return lanewise(vpsllvd, vpsllvq, x, by);
  return op == Op::ShiftRight ? lanewise(vpsravd, vpsravq, x, by)
                              : lanewise(vpsrlvd, vpsrlvq, x, by);
}

Value Selector::apply_to_floats(Op op, const Value& a, const Value& b) {
  using enum Opcode;
  switch (op) {
    case Op::Add: return lanewise(vaddps, vaddpd, a, b);
    case Op::Subtract: return lanewise(vsubps, vsubpd, a, b);
    case Op::Multiply: return lanewise(vmulps, vmulpd, a, b);
    case Op::Divide: return lanewise(vdivps, vdivpd, a, b);
    default: {
      if (known(a) && !known(b)) return apply_to_floats(op, b, a);
      // These give their second operand where either is NaN.
      const Value found =
          op == Op::Minimum ? lanewise(vminps, vminpd, b, a) : lanewise(vmaxps, vmaxpd, b, a);
      if (const auto bound = known(b); bound && !is_nan_bits(b.type, *bound)) return found;
      return select(compare_by(CompareFloats, CompareFloats, b, b, IsUnordered), b, found);
    }
  }
}

Value Selector::compare(Op op, const Value& a, const Value& b) {
  using enum Opcode;
  if (is_float(a.type)) {
    return compare_by(CompareFloats, CompareFloats, a, b,
                      op == Op::Equal      ? IsEqual
                      : op == Op::NotEqual ? IsNotEqual
                      : op == Op::Less     ? IsLess
                                           : IsLessOrEqual);
  }
  if (is_uniform(a) && is_uniform(b)) {
    return choose(relation_of(op), a, b, constant(Type::Bool, 1), constant(Type::Bool, 0));
  }
  if (a.type == Type::Bool) return with(Op::Xor, apply(Op::Xor, a, b), 1);
  if (has_avx512_) {
    return op == Op::LessUnsigned ? compare_by(vpcmpud, vpcmpuq, a, b, 1)
                                  : compare_by(vpcmpd, vpcmpq, a, b, op == Op::Less ? 1 : 0);
  }
  if (op == Op::Equal) return compare_by(vpcmpeqd, vpcmpeqq, a, b);
  if (op == Op::Less) return compare_by(vpcmpgtd, vpcmpgtq, b, a);
  return compare(Op::Less, with(Op::Xor, a, sign_bit(a.type)), with(Op::Xor, b, sign_bit(a.type)));
}

Value Selector::compare_by(Opcode narrow, Opcode wide, const Value& a, const Value& b,
                           int predicate) {
  const Value x = spread(a), y = spread(b);
  const auto part = [&](Opcode op, Reg left, Reg right) {
    return code_.pure(mask_bank(), {op, size_of(a.type), {left, right}, predicate});
  };
  if (x.high == 0) return {Type::Bool, part(narrow, x.low, y.low)};
  const Value halves{Type::I64, part(wide, x.low, y.low), part(wide, x.high, y.high)};
  if (!has_avx512_) return {Type::Bool, low_words(halves)};
  return {Type::Bool, code_.pure(Bank::Mask, {Opcode::kunpckbw, 0, {halves.high, halves.low}})};
}

Value Selector::multiply_add(const Value& a, const Value& b, const Value& c) {
  const Value x = spread(a), y = spread(b), z = spread(c);
  const auto part = [&](Reg Value::* half) {
    return code_.pure(Bank::Vector,
                      {Opcode::MultiplyAdd, size_of(a.type), {x.*half, y.*half, z.*half}});
  };
  return {a.type, part(&Value::low), x.high == 0 ? 0 : part(&Value::high)};
}

Value Selector::packed_dot(const Value& a, const Value& b, const Value& sum, std::uint64_t signs) {
  if (has_vnni_ && (signs == 1 || signs == 2)) {
    const Reg x = spread(a).low, y = spread(b).low;
    const std::array<Reg, 4> inputs{spread(sum).low, signs == 1 ? y : x, signs == 1 ? x : y};
    return {Type::I32, code_.pure(Bank::Vector, {Opcode::AddByteProducts, 4, inputs})};
  }
  // The even or the odd bytes, as integers of 16 bits.
  const auto bytes = [&](const Value& x, bool is_even, bool is_signed) {
    const Reg high = is_even ? vector(Opcode::vpsllw, spread(x).low, 0, 8) : spread(x).low;
    return vector(is_signed ? Opcode::vpsraw : Opcode::vpsrlw, high, 0, 8);
  };
  const auto products = [&](bool is_even) {
    return Value{Type::I32, vector(Opcode::vpmaddwd, bytes(a, is_even, (signs & 1) != 0),
                                   bytes(b, is_even, (signs & 2) != 0))};
  };
  return apply(Op::Add, apply(Op::Add, products(true), products(false)), sum);
}

}  // namespace cubedock::lang::x86

// The operators and functions that are an instruction or a few for each element.
#include "lang/trace/operands.hpp"

namespace cubedock::lang {

using detail::Access;
using ir::Builder;

namespace {

Value<> lift_op(std::string_view name, Takes takes, std::initializer_list<Operand> operands,
                Op op) {
  return lift(name, takes, operands, [op](Builder& code, DType, const Ids& x) {
    ir::Instruction instruction{op, code.type_of(x.at(0))};
    instruction.operands.assign(x.begin(), x.end());
    return code.emit(instruction);
  });
}

Id is_less(Builder& code, DType dtype, Id a, Id b) {
  return code.apply(dtype == DType::U32 ? Op::LessUnsigned : Op::Less, a, b);
}

Value<> extreme(std::string_view name, Op op, const Operand& a, const Operand& b) {
  return lift(name, Takes::Numbers, {a, b}, [op](Builder& code, DType dtype, const Ids& x) {
    if (dtype != DType::U32) return code.apply(op, x[0], x[1]);
    const std::size_t if_less = op == Op::Minimum ? 0 : 1;
    return code.select(is_less(code, dtype, x[0], x[1]), x[if_less], x[1 - if_less]);
  });
}

Value<> compare(std::string_view name, const Operand& low, const Operand& high, bool or_equal) {
  const auto compute = [or_equal](Builder& code, DType dtype, const Ids& x) {
    if (!or_equal) return is_less(code, dtype, x[0], x[1]);
    if (is_float(dtype)) return code.apply(Op::LessEqual, x[0], x[1]);
    return code.invert(is_less(code, dtype, x[1], x[0]));
  };
  return lift(name, Takes::Numbers, {low, high}, compute, DType::Bool);
}

Value<> differ(std::string_view name, const Operand& a, const Operand& b, bool wanted) {
  const auto compute = [wanted](Builder& code, DType dtype, const Ids& x) {
    if (is_float(dtype)) return code.apply(wanted ? Op::NotEqual : Op::Equal, x[0], x[1]);
    const bool is_bool = dtype == DType::Bool;
    const Id found = code.apply(is_bool ? Op::Xor : Op::Equal, x[0], x[1]);
    return is_bool == wanted ? found : code.invert(found);
  };
  return lift(name, Takes::Anything, {a, b}, compute, DType::Bool);
}

Value<> shift(std::string_view name, const Operand& x, const Operand& count, bool is_left) {
  // A literal that is shifted by a value has that value's type.
  const bool is_literal = std::holds_alternative<Number>(Access::content(x));
  const std::vector<Typed> both =
      is_literal ? resolve(name, Takes::Integers, {x, count})
                 : std::vector{resolve(name, Takes::Integers, {x}).front(),
                               resolve(name, Takes::Integers, {count}).front()};
  Builder& code = Trace::current().code;
  const DType dtype = both[0].dtype;
  const Type type = type_of(dtype);
  const std::int64_t width = 8 * std::int64_t{ir::size_of(type)};
  const Op op = is_left               ? Op::ShiftLeft
                : dtype == DType::U32 ? Op::ShiftRightUnsigned
                                      : Op::ShiftRight;
  return for_each_element(dtype, both, [&](std::size_t i) {
    const Id is_within = code.with(Op::LessUnsigned, both[1][i], width);
    const Id beyond =
        op == Op::ShiftRight ? code.with(op, both[0][i], width - 1) : code.integer(type, 0);
    const Id steps = code.with(Op::And, code.narrow(both[1][i]), width - 1);
    return settle(code, code.select(is_within, code.apply(op, both[0][i], steps), beyond), dtype);
  });
}

Value<> count_bits(std::string_view name, const Operand& operand, Op op) {
  const auto compute = [op](Builder& code, DType dtype, const Ids& x) {
    const auto count = [&](Id bits) { return code.apply(op, code.narrow(bits)); };
    const Id low = count(to_bits(code, x[0], dtype));
    if (dtype != DType::I64) {
      return code.with(Op::Subtract, low, op == Op::LeadingZeros && size_of(dtype) == 1 ? 24 : 0);
    }
    const Id high = count(code.with(Op::ShiftRightUnsigned, x[0], 32));
    const Id both = code.apply(Op::Add, high, low);
    return op == Op::CountOnes ? both : code.select(code.with(Op::Equal, high, 32), both, high);
  };
  return lift(name, Takes::Integers, {operand}, compute, DType::I32);
}

}  // namespace

Value<> operator+(const Operand& a, const Operand& b) {
  return lift_op("+", Takes::Numbers, {a, b}, Op::Add);
}
Value<> operator-(const Operand& a, const Operand& b) {
  return lift_op("-", Takes::Numbers, {a, b}, Op::Subtract);
}
Value<> operator*(const Operand& a, const Operand& b) {
  return lift_op("*", Takes::Numbers, {a, b}, Op::Multiply);
}
Value<> operator&(const Operand& a, const Operand& b) {
  return lift_op("&", Takes::Bits, {a, b}, Op::And);
}
Value<> operator|(const Operand& a, const Operand& b) {
  return lift_op("|", Takes::Bits, {a, b}, Op::Or);
}
Value<> operator^(const Operand& a, const Operand& b) {
  return lift_op("^", Takes::Bits, {a, b}, Op::Xor);
}
Value<> operator&&(const Operand& a, const Operand& b) {
  return lift_op("&&", Takes::Truths, {a, b}, Op::And);
}
Value<> operator||(const Operand& a, const Operand& b) {
  return lift_op("||", Takes::Truths, {a, b}, Op::Or);
}
Value<> operator!(const Operand& x) { return lift_op("!", Takes::Truths, {x, true}, Op::Xor); }
Value<> operator<<(const Operand& x, const Operand& count) { return shift("<<", x, count, true); }
Value<> operator>>(const Operand& x, const Operand& count) { return shift(">>", x, count, false); }

Value<> operator==(const Operand& a, const Operand& b) { return differ("==", a, b, false); }
Value<> operator!=(const Operand& a, const Operand& b) { return differ("!=", a, b, true); }
Value<> operator<(const Operand& a, const Operand& b) { return compare("<", a, b, false); }
Value<> operator<=(const Operand& a, const Operand& b) { return compare("<=", a, b, true); }
Value<> operator>(const Operand& a, const Operand& b) { return compare(">", b, a, false); }
Value<> operator>=(const Operand& a, const Operand& b) { return compare(">=", b, a, true); }
Value<> minimum(const Operand& a, const Operand& b) {
  return extreme("minimum", Op::Minimum, a, b);
}
Value<> maximum(const Operand& a, const Operand& b) {
  return extreme("maximum", Op::Maximum, a, b);
}

Value<> sqrt(const Operand& x) { return lift_op("sqrt", Takes::Floats, {x}, Op::SquareRoot); }
Value<> floor(const Operand& x) { return lift_op("floor", Takes::Floats, {x}, Op::Floor); }
Value<> ceil(const Operand& x) { return lift_op("ceil", Takes::Floats, {x}, Op::Ceiling); }
Value<> trunc(const Operand& x) { return lift_op("trunc", Takes::Floats, {x}, Op::Truncate); }
Value<> round(const Operand& x) { return lift_op("round", Takes::Floats, {x}, Op::Round); }
Value<> quick_exp2(const Operand& x) { return lift_op("exp2", Takes::Floats, {x}, Op::Exp2); }
Value<> count_ones(const Operand& x) { return count_bits("count_ones", x, Op::CountOnes); }
Value<> leading_zeros(const Operand& x) { return count_bits("leading_zeros", x, Op::LeadingZeros); }

Value<> fma(const Operand& a, const Operand& b, const Operand& c) {
  return lift_op("fma", Takes::Floats, {a, b, c}, Op::MultiplyAdd);
}

Value<> operator-(const Operand& x) {
  return lift("-", Takes::Numbers, {x},
              [](Builder& code, DType, const Ids& v) { return code.negate(v[0]); });
}

Value<> operator~(const Operand& x) {
  return lift("~", Takes::Bits, {x}, [](Builder& code, DType dtype, const Ids& v) {
    return code.with(Op::Xor, v[0], dtype == DType::Bool ? 1 : -1);
  });
}

Value<> abs(const Operand& x) {
  return lift("abs", Takes::Numbers, {x}, [](Builder& code, DType dtype, const Ids& v) {
    if (is_float(dtype)) return code.apply(Op::Absolute, v[0]);
    return dtype == DType::U32 ? v[0] : code.apply(Op::Maximum, v[0], code.negate(v[0]));
  });
}

Value<> select(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  std::vector<Typed> typed = resolve("select", Takes::Anything, {if_true, if_false});
  typed.push_back(resolve("a condition", Takes::Truths, {condition}).front());
  return for_each_element(typed[0].dtype, typed, [&](std::size_t i) {
    return Trace::current().code.select(typed[2][i], typed[0][i], typed[1][i]);
  });
}

Value<> vector_sum(const Operand& x) {
  const Value<> given = Access::value(resolve("vector_sum", Takes::Numbers, {x}).front());
  const Value<> terms = cast(given, sum_dtype(given.dtype()));
  Value<> sum = terms.element(0);
  for (std::size_t i = 1; i < terms.width(); ++i) sum += terms.element(i);
  return sum;
}

Value<> packed_dot(const Operand& a, const Operand& b, const Operand& sum) {
  const std::vector typed{resolve(a), resolve(b), resolve(sum, DType::I32)};
  Trace& trace = Access::trace(a);
  std::uint64_t signs = 0;
  for (const std::size_t side : {0, 1}) {
    const DType dtype = typed[side].dtype;
    if (dtype != DType::I32 && dtype != DType::U32) {
      trace.refuse("packed_dot needs an i32 or a u32, not {}", to_string(dtype));
    }
    signs |= dtype == DType::I32 ? 1U << side : 0;
  }
  Builder& code = trace.code;
  return for_each_element(DType::I32, typed, [&](std::size_t i) {
    Id total = typed[2][i];
    if (trace.target.has(kernel_packed_dot)) {
      return code.emit({Op::PackedDot, Type::I32, {typed[0][i], typed[1][i], total}, 0, 0, signs});
    }
    for (int up = 0; up < 32; up += 8) {
      const auto byte = [&](std::size_t side) {
        return code.with((signs >> side & 1) != 0 ? Op::ShiftRight : Op::ShiftRightUnsigned,
                         code.with(Op::ShiftLeft, typed[side][i], up), 24);
      };
      total = code.apply(Op::Add, total, code.apply(Op::Multiply, byte(0), byte(1)));
    }
    return total;
  });
}

}  // namespace cubedock::lang

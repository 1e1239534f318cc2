#include "lang/passes/uniformity_parts.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::lang::ir {
namespace {

constexpr Pattern any_pattern{Pattern::Kind::Any};

/// The rules for an instruction that has a linear operand, and none that is anything.
class LinearRules {
 public:
  LinearRules(const Program& program, const Instruction& made, std::span<const Pattern> values,
              std::uint32_t plane_size)
      : program_(program), made_(made), values_(values), plane_size_(plane_size) {}

  /// Gives the result's stride, which is 0 where it is uniform.
  [[nodiscard]] std::optional<std::uint64_t> stride() const {
    switch (made_.op) {
      case Op::Add: return stride_of(0) + stride_of(1);
      case Op::Subtract: return stride_of(0) - stride_of(1);
      case Op::Multiply: return given(constant(1), stride_of(0) * constant(1).value_or(0));
      case Op::ShiftLeft: return given(constant(1), stride_of(0) << constant(1).value_or(0) % 64);
      case Op::Select: return given(stride_of(1) == stride_of(2), stride_of(1));
      case Op::Convert:
      case Op::ConvertUnsigned:
        return given(made_.type == Type::I32 || (made_.type == Type::I64 && varying(0)),
                     stride_of(0));
      default: return made_.operands.size() == 2 ? stride_without_carry() : std::nullopt;
    }
  }

 private:
  /// What follows where a plane's values differ only in their low bits.
  [[nodiscard]] std::optional<std::uint64_t> stride_without_carry() const {
    const bool is_less = made_.op == Op::Less || made_.op == Op::LessUnsigned;
    if (is_less && constant(0) && varying(1)) {
      return given(std::countr_one(*constant(0)) >= *varying(1), 0);
    }
    if (!varying(0) || !operand(1).is_uniform()) return std::nullopt;
    const int bits = *varying(0);
    const bool is_above = operand(1).zeros >= bits;
    const std::uint64_t number = constant(1).value_or(0);
    switch (made_.op) {
      case Op::Less:
      case Op::LessUnsigned:
      case Op::DivideUnsigned: return given(is_above, 0);
      case Op::And: return is_above ? 0 : given(std::countr_one(number) >= bits, stride_of(0));
      case Op::Or:
      case Op::Xor: return given(is_above, stride_of(0));
      case Op::ShiftRight:
      case Op::ShiftRightUnsigned:
        if (number >= static_cast<std::uint64_t>(bits)) return 0;
        return given(constant(1) && stride_of(0) % (std::uint64_t{1} << number) == 0,
                     stride_of(0) >> number);
      default: return std::nullopt;
    }
  }

  template <class Condition>
  static std::optional<std::uint64_t> given(const Condition& holds, std::uint64_t stride) {
    return holds ? std::optional{stride} : std::nullopt;
  }
  [[nodiscard]] const Pattern& operand(std::size_t i) const { return values_[made_.operands[i]]; }
  [[nodiscard]] std::uint64_t stride_of(std::size_t i) const { return operand(i).stride; }
  [[nodiscard]] std::optional<int> varying(std::size_t i) const {
    return operand(i).varying_bits(plane_size_);
  }
  [[nodiscard]] std::optional<std::uint64_t> constant(std::size_t i) const {
    const Instruction& made = program_.code[made_.operands[i]];
    return given(made.op == Op::Constant, made.bits);
  }

  const Program& program_;
  const Instruction& made_;
  std::span<const Pattern> values_;
  std::uint32_t plane_size_;
};

int low_zeros(const Program& program, const Instruction& made, std::span<const Pattern> values) {
  if (!is_integer(made.type)) return 0;
  const auto zeros = [&](std::size_t i) { return values[made.operands[i]].zeros; };
  const auto count = [&](int otherwise) {
    const Instruction& by = program.code[made.operands[1]];
    return by.op == Op::Constant ? static_cast<int>(by.bits % 64) : otherwise;
  };
  switch (made.op) {
    case Op::Constant: return std::countr_zero(made.bits);
    case Op::Add:
    case Op::Subtract:
    case Op::Minimum:
    case Op::Maximum:
    case Op::Or:
    case Op::Xor: return std::min(zeros(0), zeros(1));
    case Op::And: return std::max(zeros(0), zeros(1));
    case Op::Multiply: return std::min(zeros(0) + zeros(1), 64);
    case Op::ShiftLeft: return std::min(zeros(0) + count(0), 64);
    case Op::ShiftRight:
    case Op::ShiftRightUnsigned: return std::max(zeros(0) - count(64), 0);
    case Op::Select: return std::min(zeros(1), zeros(2));
    case Op::Convert:
    case Op::ConvertUnsigned: return zeros(0);
    default: return 0;
  }
}

}  // namespace

std::optional<int> Pattern::varying_bits(std::uint32_t plane_size) const {
  if (stride <= 0 || stride >= 1 << 20) return std::nullopt;
  const auto bits =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(stride) * (plane_size - 1)));
  return bits <= zeros ? std::optional{bits} : std::nullopt;
}

Pattern either(const Pattern& a, const Pattern& b) {
  const Pattern::Kind kind = std::max(a.kind, b.kind);
  if (kind == Pattern::Kind::Any || a.stride != b.stride) return any_pattern;
  return {kind, a.stride, std::min(a.zeros, b.zeros)};
}

Pattern pattern_of(const Program& program, Id id, std::span<const Pattern> values,
                   std::uint32_t plane_size) {
  using enum Pattern::Kind;
  const Instruction& made = program.code[id];
  Pattern::Kind kind = Cube;
  for (const Id operand : made.operands) kind = std::max(kind, values[operand].kind);
  switch (made.op) {
    case Op::UnitPos:
      return {Linear, 1, program.cube_size <= plane_size ? 64 : std::countr_zero(plane_size)};
    case Op::Atomic: return any_pattern;
    case Op::Load:
      if (program.memories[made.subject].space == Space::Local) return any_pattern;
      break;
    case Op::Ballot: return {Plane};
    case Op::Agreed: return {std::min(kind, made.bits == 1 ? Cube : Plane)};
    case Op::Shuffle:
      if (const Pattern& value = values[made.operands[0]]; value.is_uniform()) return {value.kind};
      return values[made.operands[1]].is_uniform() ? Pattern{Plane} : any_pattern;
    default: break;
  }
  if (kind == Any) return any_pattern;
  const int zeros = low_zeros(program, made, values);
  if (kind != Linear) return {kind, 0, zeros};

  const auto found = LinearRules{program, made, values, plane_size}.stride();
  if (!found) return any_pattern;
  const std::int64_t stride = made.type == Type::I32 ? static_cast<std::int32_t>(*found)
                                                     : static_cast<std::int64_t>(*found);
  return {stride == 0 ? Plane : Linear, stride, zeros};
}

}  // namespace cubedock::lang::ir

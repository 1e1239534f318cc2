#include "formula/typing.hpp"

#include "lang/signature.hpp"
#include "support/fail.hpp"

#include <cubedock/words.hpp>

#include <algorithm>

namespace cubedock {
namespace formula {
namespace {

using detail::reject;

enum class TypeKind : std::uint8_t { Truth, Integer, Float };

TypeKind kind_of(DType dtype) {
  return is_float(dtype)     ? TypeKind::Float
         : is_integer(dtype) ? TypeKind::Integer
                             : TypeKind::Truth;
}

enum class Domain : std::uint8_t { Anything, Numbers, Reals, Bits, Integers, Truths };

Domain domain_of(Elementwise function) {
  using enum Elementwise;
  if (compares(function)) return Domain::Anything;
  switch (function) {
    case Abs:
    case Add:
    case Ceil:
    case Clip:
    case Floor:
    case Maximum:
    case Minimum:
    case Multiply:
    case Round:
    case Trunc:
    case Where: return Domain::Anything;
    case FloorDivide:
    case Negative:
    case Positive:
    case Pow:
    case Relu:
    case Remainder:
    case Sign:
    case Square:
    case Subtract: return Domain::Numbers;
    case BitwiseAnd:
    case BitwiseInvert:
    case BitwiseOr:
    case BitwiseXor: return Domain::Bits;
    case BitwiseLeftShift:
    case BitwiseRightShift: return Domain::Integers;
    case LogicalAnd:
    case LogicalNot:
    case LogicalOr:
    case LogicalXor: return Domain::Truths;
    default: return Domain::Reals;
  }
}

bool is_a_test(Elementwise function) {
  using enum Elementwise;
  return function == IsFinite || function == IsInf || function == IsNan || function == SignBit;
}

DType common_type(std::span<const OperandType> operands) {
  std::optional<DType> strong, weak;
  for (const OperandType& operand : operands) {
    std::optional<DType>& own = operand.is_weak ? weak : strong;
    own = cubedock::result_type(own.value_or(operand.dtype), operand.dtype);
  }
  if (!strong || !weak) return strong.value_or(weak.value_or(DType::Bool));
  if (kind_of(*weak) <= kind_of(*strong)) return *strong;
  return is_float(*weak) ? DType::F32 : DType::I64;
}

}  // namespace

OperandType type_of(const TensorOrNumber& operand) {
  if (operand.tensor != nullptr) return {operand.tensor->dtype()};
  const auto* whole = std::get_if<std::int64_t>(&operand.number);
  return {lang::default_dtype(operand.number), true,
          whole != nullptr ? std::optional{*whole} : std::nullopt};
}

std::size_t operand_count(Elementwise function) {
  // The list has them by their counts.
  return function < Elementwise::Add ? 1 : function < Elementwise::Clip ? 2 : 3;
}

bool compares(Elementwise function) {
  using enum Elementwise;
  return function == Equal || function == NotEqual || function == Less || function == LessEqual ||
         function == Greater || function == GreaterEqual;
}

bool takes_reals(Elementwise function) { return domain_of(function) == Domain::Reals; }

Typing typing_of(Elementwise function, std::span<OperandType> operands) {
  const std::string_view name = words_of<Elementwise>.at(static_cast<std::size_t>(function));
  if (operands.size() != operand_count(function)) {
    reject("{} takes {} operands, not {}", name, operand_count(function), operands.size());
  }
  const bool meets_tensor = !std::ranges::all_of(operands, &OperandType::is_weak);
  if (function == Elementwise::Where) operands = operands.subspan(1);
  const Domain domain = domain_of(function);
  DType dtype = domain == Domain::Truths ? DType::Bool : common_type(operands);
  if (domain == Domain::Reals && !is_float(dtype)) dtype = DType::F32;
  // A fused function may hold its numbers as f64s, which must not show in what `where` gives.
  if (meets_tensor && is_float(dtype) && std::ranges::all_of(operands, &OperandType::is_weak)) {
    dtype = DType::F32;
  }
  if ((dtype == DType::Bool && (domain == Domain::Numbers || domain == Domain::Integers)) ||
      (is_float(dtype) && (domain == Domain::Bits || domain == Domain::Integers))) {
    reject("{} does not take {}", name, to_string(dtype));
  }
  for (OperandType& operand : operands) {
    if (!operand.whole || !is_integer(dtype) || lang::can_take(*operand.whole, dtype)) continue;
    if (!compares(function)) check_fits(name, *operand.whole, dtype);
    operand.is_weak = false;
    dtype = DType::I64;
  }
  return {dtype, compares(function) || is_a_test(function) ? DType::Bool : dtype};
}

DType result_type(Reduction reduction, DType x, std::optional<DType> dtype) {
  using enum Reduction;
  x = dtype.value_or(x);
  switch (reduction) {
    case Sum:
    case Prod: return dtype || is_float(x) ? x : DType::I64;
    case Min:
    case Max: return x;
    case ArgMin:
    case ArgMax: return DType::I64;
    case Any:
    case All: return DType::Bool;
    default:
      if (dtype && !is_float(x)) {
        reject("{} gives a float, not {}", to_string(reduction), to_string(x));
      }
      return is_float(x) ? x : DType::F32;
  }
}

void check_fits(std::string_view name, std::int64_t number, DType dtype) {
  if (is_integer(dtype) && !lang::can_take(number, dtype)) {
    reject("{}: {} does not fit {}, the type that it meets", name, number, to_string(dtype));
  }
}

void check_stored_type(std::string_view name, DType stored, DType result) {
  if (kind_of(stored) < kind_of(result)) {
    reject("{}: the result is {}, which a tensor of {} cannot take", name, to_string(result),
           to_string(stored));
  }
}

}  // namespace formula

DType result_type(DType a, DType b) {
  using formula::kind_of;
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (size_of(a) < size_of(b)) std::swap(a, b);
  if (is_float(a)) return size_of(a) == size_of(b) ? DType::F32 : a;
  // The narrowest that holds every value of both.
  if (size_of(a) == 1) return DType::I32;
  return (a == DType::U32 && b != DType::U8) || b == DType::U32 ? DType::I64 : a;
}

}  // namespace cubedock

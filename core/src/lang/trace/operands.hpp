// The rules by which operands get their types, and conversions between types.
#pragma once

#include "lang/trace/trace.hpp"

#include <initializer_list>

namespace cubedock::lang {

/// The types that an operation takes.
enum class Takes : std::uint8_t { Anything, Numbers, Floats, Integers, Bits, Truths };

/// False for a literal, and for an argument that is like one.
[[nodiscard]] bool has_own_type(const Operand& operand);
/// A literal takes its default type.
[[nodiscard]] Typed resolve(const Operand& operand);
/// By the rule of a store.
[[nodiscard]] Typed resolve(const Operand& operand, DType dtype);
/// Of one type, which `operation` takes, and each of one width or a scalar.
[[nodiscard]] std::vector<Typed> resolve(std::string_view operation, Takes takes,
                                         std::span<const Operand> operands);
[[nodiscard]] inline std::vector<Typed> resolve(std::string_view operation, Takes takes,
                                                std::initializer_list<Operand> operands) {
  return resolve(operation, takes, std::span{operands.begin(), operands.size()});
}
/// The IR's value of an operand that must be a scalar. `role` is such as "a condition".
[[nodiscard]] Id scalar_of(const Operand& operand, std::string_view role, Takes takes);
/// A scalar of any integer type, as an I64.
[[nodiscard]] Id index_of(const Operand& operand, std::string_view role);

[[nodiscard]] inline Value<> value_of(DType dtype, Id id) {
  return detail::Access::value({dtype, {id}});
}
/// Throws unless the widths agree.
[[nodiscard]] std::size_t width_of(std::span<const Typed> operands);

/// `element(i)` gives element i of the result.
template <class Function>
[[nodiscard]] Value<> for_each_element(DType dtype, std::span<const Typed> operands,
                                       const Function& element) {
  Typed result{dtype};
  for (std::size_t i = 0, width = width_of(operands); i < width; ++i) {
    result.ids.push_back(element(i));
  }
  return detail::Access::value(std::move(result));
}

/// The type of a sum over several values: f32 or i32 in place of a narrower one.
[[nodiscard]] constexpr DType sum_dtype(DType dtype) {
  return size_of(dtype) >= 4 ? dtype : is_float(dtype) ? DType::F32 : DType::I32;
}

/// As `cast` does.
[[nodiscard]] Id convert(ir::Builder& code, Id x, DType from, DType to);
/// A narrow float as an F32 to compute with, and any other value as it is.
[[nodiscard]] Id widen(ir::Builder& code, Id x, DType dtype);
/// The way back: it rounds a narrow float, and wraps a narrow integer.
[[nodiscard]] Id settle(ir::Builder& code, Id x, DType dtype);
/// A value as the integer that memory holds, with zeros above it; and the way back.
[[nodiscard]] Id to_bits(ir::Builder& code, Id x, DType dtype);
[[nodiscard]] Id from_bits(ir::Builder& code, Id bits, DType dtype);
/// The reverse of `bits_of`.
[[nodiscard]] Number number_of(DType dtype, std::uint64_t bits);

/// `compute(code, dtype, ids)` gives an element from the operands', as `widen` gives those.
template <class Compute>
[[nodiscard]] Value<> lift(std::string_view name, Takes takes,
                           std::initializer_list<Operand> operands, const Compute& compute,
                           std::optional<DType> result = std::nullopt) {
  const std::vector<Typed> typed = resolve(name, takes, operands);
  ir::Builder& code = Trace::current().code;
  const DType dtype = typed.front().dtype;
  return for_each_element(result.value_or(dtype), typed, [&](std::size_t i) {
    Ids ids;
    for (const Typed& operand : typed) ids.push_back(widen(code, operand[i], dtype));
    return settle(code, compute(code, dtype, ids), result.value_or(dtype));
  });
}

/// Whether the target rounds two floats to 16 bits each, of either kind, in one instruction.
[[nodiscard]] inline bool packs_halves() {
  const KernelTarget& target = Trace::current().target;
  return target.target == "ptx" && target.level >= 80;
}

/// `Op::Exp2`, where the target has `kernel_quick_exp2`.
[[nodiscard]] Value<> quick_exp2(const Operand& x);

}  // namespace cubedock::lang

// A module in the making, with the types, values and arguments of its program.
#pragma once

#include "lang/spirv/assembler.hpp"
#include "lang/targets.hpp"

#include <cubedock/sdk/spirv.hpp>

namespace cubedock::lang::spirv {

class Writer : public Assembler {
 public:
  Writer(const ir::Program& source, const KernelTarget& given_target);

  /// Whether the target's level has all these bits.
  [[nodiscard]] bool has(std::uint32_t bits) const { return (target.level & bits) == bits; }
  [[nodiscard]] Result& operator[](ir::Id value) { return values_[value]; }

  /// No integer type has a sign.
  Word type_of(ir::Type type);
  Word integer_type(Word size) { return type(Opcode::TypeInt, {8 * size, 0}); }
  Word half_type();

  /// `bits` as in `Op::Constant`.
  Result literal(ir::Type type, std::uint64_t bits);
  Result real(ir::Type type, double value);
  /// An I32, from an integer or an enumerator.
  template <class T>
  Result word(T value) {
    return literal(ir::Type::I32, static_cast<Word>(value));
  }
  /// With an I32 constant as the second operand.
  Result with(Opcode code, Result a, std::int64_t b) { return apply(code, a, word(b)); }

  /// The device address of a global memory, as an I64.
  Result address_of(std::uint32_t memory);
  Result parameter(std::uint32_t index);
  /// One of so many I32.
  Result built_in(BuiltIn which, Word axis, Word axes = 3);
  /// An I32 of 0 that the driver takes for unknown, which keeps it from a wrong simplification.
  Result hidden_zero();

  /// An index is `rest + constant`. A driver keeps the constant in the instruction, and
  /// neighbouring accesses share the rest. The constant is small, so where the index is valid
  /// nothing wraps.
  struct Terms {
    Result rest;
    std::int64_t constant = 0;
  };
  Terms terms_of(ir::Id index);

  const ir::Program& program;
  const KernelTarget& target;

 private:
  Result argument(std::uint32_t member, ir::Type type);
  Result unknown_zero();
  Terms split(ir::Id value, int depth);

  Results values_;
  Result arguments_;
  std::uint32_t buffer_count_ = 0;
  std::map<BuiltIn, Result> built_ins_;
};

/// Of an instruction from Add to ToHalf.
Result compute(Writer& out, const ir::Instruction& instruction);
/// Of one of those that has a float as its first operand, and is no selection.
Result compute_with_floats(Writer& out, const ir::Instruction& instruction);
Result from_half(Writer& out, Result bits);
Result to_half(Writer& out, Result x);

}  // namespace cubedock::lang::spirv

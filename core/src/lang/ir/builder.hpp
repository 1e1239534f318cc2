// Writes a program, and simplifies it on the way: a value is computed once, what is known becomes a
// constant, and code that cannot run is left out.
#pragma once

#include "lang/ir/program.hpp"
#include "lang/ir/range.hpp"

#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace cubedock::lang::ir {

class Builder {
 public:
  /// Takes any instruction, and gives a value that equals its own.
  Id emit(Instruction instruction);

  /// An integer wraps to the type.
  Id integer(Type type, std::int64_t value);
  Id real(Type type, double value);
  Id truth(bool value) { return integer(Type::Bool, value ? 1 : 0); }

  Id apply(Op op, Id x) { return emit({op, type_of(x), {x}}); }
  Id apply(Op op, Id a, Id b);
  /// With an integer of the type that belongs there.
  Id with(Op op, Id a, std::int64_t b);
  Id convert(Op op, Type type, Id x) { return emit({op, type, {x}}); }
  Id select(Id condition, Id a, Id b) { return emit({Op::Select, type_of(a), {condition, a, b}}); }
  Id invert(Id condition) { return with(Op::Xor, condition, 1); }
  Id negate(Id x) {
    return is_float(type_of(x)) ? apply(Op::Negate, x)
                                : apply(Op::Subtract, integer(type_of(x), 0), x);
  }
  /// The low half of an I64. An I32 stays as it is.
  Id narrow(Id x, int depth = 0);

  std::uint32_t add_variable(Type type);
  Id read(std::uint32_t variable) {
    return emit({Op::Read, program.variables[variable], {}, variable});
  }
  void write(std::uint32_t variable, Id value) { emit({Op::Write, Type::Void, {value}, variable}); }

  [[nodiscard]] Type type_of(Id value) const { return program.type_of(value); }
  /// These two hold at this point of the program.
  [[nodiscard]] Range range(Id value) const;
  [[nodiscard]] std::optional<std::int64_t> known(Id value) const;
  /// The caller knows more of a value, from here to the end of the block.
  Id refine(Id value, const Range& known);
  /// It holds until the innermost block ends.
  void assume(Id condition, bool holds);

  /// Instructions that were taken out of the program, from position `first` on.
  struct Excerpt {
    Id first = 0;
    std::vector<Instruction> code;
    std::vector<Range> ranges;
  };
  /// Takes out whole blocks.
  [[nodiscard]] Excerpt cut(Id first);

  /// Call it once the outermost block is complete.
  [[nodiscard]] Program finish();

  Program program;
  std::uint32_t line = 0;  ///< For the instructions to come.

 private:
  using Key = std::tuple<Op, Type, std::uint32_t, std::uint64_t, decltype(Instruction::operands)>;

  struct Block {
    Id condition = 0;
    bool is_else = false;
    bool is_inline = false;     ///< A branch whose condition is known has no markers.
    bool other_jumped = false;  ///< The branch before this one ended in a jump.
    std::optional<Id> dead{};   ///< Nothing runs from this instruction on.
    std::vector<Key> made{};
    std::vector<std::pair<Id, Range>> refined{};
  };

  Id append(const Instruction& instruction, const Range& range);
  Id emit_pure(Instruction instruction);
  Id emit_control(const Instruction& instruction);
  [[nodiscard]] Range infer(const Instruction& instruction) const;
  std::optional<Id> simplify(const Instruction& instruction, const Range& result);
  std::optional<Id> simplify_pair(const Instruction& instruction);
  std::optional<Id> simplify_conversion(const Instruction& instruction);
  std::optional<Id> compute_in_32_bits(const Instruction& instruction, const Range& result);
  void open_branch(Block block);
  Block close_block();

  std::vector<Range> ranges_;
  std::vector<Block> blocks_{1};
  std::map<Key, Id> values_;
  std::unordered_map<std::uint32_t, Id> contents_;  ///< Of variables, since the last marker.
};

}  // namespace cubedock::lang::ir

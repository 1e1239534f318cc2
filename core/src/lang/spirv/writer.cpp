#include "lang/spirv/writer.hpp"

#include <bit>

namespace cubedock::lang::spirv {

using ir::Op;
using ir::Type;

Writer::Writer(const ir::Program& source, const KernelTarget& given_target)
    : program(source), target(given_target), values_(source.code.size()) {
  std::vector<Type> members;
  for (const ir::Memory& memory : program.memories) {
    if (memory.space == ir::Space::Global) members.push_back(Type::I64);
  }
  buffer_count_ = static_cast<std::uint32_t>(members.size());
  for (const ir::Parameter& scalar : program.parameters) members.push_back(scalar.type);
  if (members.empty()) return;

  Words types;
  for (const Type member : members) types.push_back(type_of(member));
  const Word block = new_type(Opcode::TypeStruct, types);
  decorate(block, Decoration::Block);
  for (Word member = 0, offset = 0; member < members.size(); ++member) {
    decorate_member(block, member, Decoration::Offset, {offset});
    offset += size_of(members[member]);
  }
  arguments_ = variable(StorageClass::PushConstant, block);
}

Word Writer::type_of(Type given) {
  if (given == Type::Bool) return type(Opcode::TypeBool);
  if (given == Type::I64) need(Capability::Int64);
  if (given == Type::F64) need(Capability::Float64);
  return is_float(given) ? type(Opcode::TypeFloat, {8 * size_of(given)})
                         : integer_type(size_of(given));
}

Word Writer::half_type() {
  need(Capability::Float16);
  return type(Opcode::TypeFloat, {16});
}

Result Writer::literal(Type given, std::uint64_t bits) {
  if (given == Type::Bool) {
    return constant(bits != 0 ? Opcode::ConstantTrue : Opcode::ConstantFalse, type_of(given));
  }
  return constant(Opcode::Constant, type_of(given),
                  size_of(given) == 8 ? words_of(bits, bits >> 32) : words_of(bits));
}

Result Writer::real(Type given, double value) {
  return literal(given, given == Type::F64 ? std::bit_cast<std::uint64_t>(value)
                                           : std::bit_cast<Word>(static_cast<float>(value)));
}

Result Writer::argument(std::uint32_t member, Type given) {
  const Word held = type_of(given);
  return emit(Opcode::Load, held,
              emit(Opcode::AccessChain, pointer_type(StorageClass::PushConstant, held), arguments_,
                   word(member)));
}

Result Writer::address_of(std::uint32_t memory) { return argument(memory, Type::I64); }

Result Writer::parameter(std::uint32_t index) {
  return argument(buffer_count_ + index, program.parameters[index].type);
}

Result Writer::hidden_zero() {
  // The product of two neighbours is even.
  const Result cube = built_in(BuiltIn::WorkgroupId, 0);
  return with(Opcode::BitwiseAnd, apply(Opcode::IMul, cube, with(Opcode::IAdd, cube, 1)), 1);
}

Result Writer::built_in(BuiltIn which, Word axis, Word axes) {
  const Word scalar = type_of(Type::I32), whole = vector_type(scalar, axes);
  Result& input = built_ins_[which];
  if (input.id == 0) {
    input = variable(StorageClass::Input, whole);
    decorate(input.id, Decoration::BuiltIn, words_of(which));
  }
  return separate(emit(Opcode::Load, whole, input), scalar, axes)[axis];
}

Writer::Terms Writer::terms_of(ir::Id index) {
  constexpr int depth = 5;
  Terms terms = split(index, depth);
  if (has(sdk::spirv_loads_eagerly)) {
    terms.rest =
        apply(Opcode::IAdd, terms.rest, convert(Opcode::UConvert, terms.rest.type, unknown_zero()));
  }
  return terms;
}

/// For all that the driver can tell, it differs between units. One of two neighbours is even.
Result Writer::unknown_zero() {
  need(Capability::GroupNonUniform);
  const Result lane = built_in(BuiltIn::SubgroupLocalInvocationId, 0, 1);
  return with(Opcode::BitwiseAnd, apply(Opcode::IMul, lane, with(Opcode::IAdd, lane, 1)), 1);
}

Writer::Terms Writer::split(ir::Id value, int depth) {
  const auto is_small = [](std::int64_t number) { return number > -(1 << 20) && number < 1 << 20; };
  const ir::Instruction& made = program.code[value];
  const Result zero = literal(made.type, 0);
  const Terms whole{values_[value], 0};
  if (const auto number = static_cast<std::int64_t>(made.bits); made.op == Op::Constant) {
    return is_small(number) ? Terms{zero, number} : whole;
  }
  if (depth == 0 || (made.op != Op::Add && made.op != Op::Multiply)) return whole;

  const Terms a = split(made.operands[0], depth - 1), b = split(made.operands[1], depth - 1);
  if (made.op == Op::Add) {
    const std::int64_t sum = a.constant + b.constant;
    if (sum == 0 || !is_small(sum)) return whole;
    return {b.rest.id == zero.id ? a.rest : apply(Opcode::IAdd, a.rest, b.rest), sum};
  }
  const std::int64_t product = a.constant * b.constant;
  if (b.rest.id != zero.id || product == 0 || !is_small(product)) return whole;
  return {apply(Opcode::IMul, a.rest, values_[made.operands[1]]), product};
}

}  // namespace cubedock::lang::spirv

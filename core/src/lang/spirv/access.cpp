// Loads, stores and atomics, under their conditions.
#include "lang/spirv/memory.hpp"

#include <algorithm>

namespace cubedock::lang::spirv {

using ir::Op;
using ir::Type;

namespace {

/// For an array that other atomics need as integers: tries until no other unit came between.
Result add_through_bits(Writer& out, Result pointer, Result scope, Result addend) {
  const Word integer = out.type_of(Type::I32);
  const Result relaxed = out.word(no_bits), seen = out.variable(StorageClass::Function, integer);
  out.act(Opcode::Store, seen, out.word(0));
  out.begin_loop();
  const Result expected = out.emit(Opcode::Load, integer, seen);
  const Result sum = out.apply(Opcode::FAdd, out.bitcast(addend.type, expected), addend);
  const Result found = out.emit(Opcode::AtomicCompareExchange, integer, pointer, scope, relaxed,
                                relaxed, out.bitcast(integer, sum), expected);
  out.act(Opcode::Store, seen, found);
  out.begin_if(out.test(Opcode::IEqual, found, expected));
  out.break_loop();
  out.end_if();
  out.end_loop();
  return out.bitcast(addend.type, out.emit(Opcode::Load, integer, seen));
}

Result write_atomic(Writer& out, Storage& storage, const ir::Instruction& atomic) {
  const bool is_shared = out.program.memories[atomic.subject].space == ir::Space::Shared;
  // A kernel's units all run on one family of queues, and that scope needs no feature.
  const Scope whole = out.has(sdk::spirv_memory_model) ? Scope::QueueFamily : Scope::Device;
  const Result scope = out.word(is_shared ? Scope::Workgroup : whole), relaxed = out.word(no_bits);
  const Result pointer = storage.element(atomic.operands[1], atomic.type);
  const Result value = out[atomic.operands[2]];
  if (atomic.type == Type::I64) out.need(Capability::Int64Atomics);
  if (atomic.type == Type::F32) {
    if (is_shared && pointer.type != out.pointer_type(StorageClass::Workgroup, value.type)) {
      return add_through_bits(out, pointer, scope, value);
    }
    out.need(Capability::AtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add");
    return out.emit(Opcode::AtomicFAddEXT, value.type, pointer, scope, relaxed, value);
  }
  if (static_cast<ir::AtomicOp>(atomic.bits) == ir::AtomicOp::CompareExchange) {
    return out.emit(Opcode::AtomicCompareExchange, value.type, pointer, scope, relaxed, relaxed,
                    value, out[atomic.operands[3]]);
  }
  constexpr std::array codes{Opcode::AtomicIAdd, Opcode::AtomicSMin, Opcode::AtomicSMax,
                             Opcode::AtomicUMin, Opcode::AtomicUMax, Opcode::AtomicAnd,
                             Opcode::AtomicOr,   Opcode::AtomicXor,  Opcode::AtomicExchange};
  return out.emit(codes.at(atomic.bits), value.type, pointer, scope, relaxed, value);
}

}  // namespace

void write_access(Writer& out, Storage& storage, ir::Id id) {
  const ir::Instruction& access = out.program.code[id];
  const auto& operands = access.operands;
  const auto perform = [&]() -> Results {
    if (access.op == Op::Load) return storage.load(operands[1], access.type, access.size);
    if (access.op == Op::Atomic) return {write_atomic(out, storage, access)};
    Results values;
    for (std::size_t i = 2; i < operands.size(); ++i) values.push_back(out[operands[i]]);
    storage.store(operands[1], out.program.type_of(operands[2]), access.size, values);
    return {};
  };
  const ir::Instruction& condition = out.program.code[operands[0]];
  const bool is_certain = condition.op == Op::Constant && condition.bits != 0;
  // The parts of a load follow it.
  std::ranges::copy(is_certain ? perform() : out.guarded(out[operands[0]], perform), &out[id]);
}

}  // namespace cubedock::lang::spirv

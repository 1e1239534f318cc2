// SPIR-V for a whole program: its modes, control, variables and planes.
#include "lang/spirv/memory.hpp"

#include <algorithm>

namespace cubedock::lang::spirv {

using ir::Id;
using ir::Op;
using ir::Type;

namespace {

Result write_ballot(Writer& out, Result condition) {
  out.need(Capability::GroupNonUniform);
  out.need(Capability::GroupNonUniformBallot);
  const Word half = out.type_of(Type::I32);
  const Result all = out.emit(Opcode::GroupNonUniformBallot, out.vector_type(half, 4),
                              out.word(Scope::Subgroup), condition);
  Results halves = out.separate(all, half, 2);
  if (out.target.plane_size <= 32) halves[1] = out.word(0);
  return out.bitcast(out.type_of(Type::I64), out.join(halves));
}

Result write_shuffle(Writer& out, Result value, Result lane) {
  out.need(Capability::GroupNonUniform);
  out.need(Capability::GroupNonUniformShuffle);
  return out.emit(Opcode::GroupNonUniformShuffle, value.type, out.word(Scope::Subgroup), value,
                  lane);
}

/// Turns cannot overlap across a barrier. NVIDIA's driver unrolls such a loop all the same, and the
/// registers that this takes may halve the cubes that run at once.
Word loop_control(const ir::Program& program, Id loop) {
  for (Id id = loop + 1, depth = 1; depth != 0; ++id) {
    const Op op = program.code[id].op;
    if (op == Op::Barrier) return dont_unroll;
    if (op == Op::Loop) ++depth;
    if (op == Op::EndLoop) --depth;
  }
  return no_bits;
}

void write_modes(Writer& out) {
  out.add_mode(ExecutionMode::LocalSize, {out.program.cube_size, 1, 1});
  const auto add = [&](sdk::SpirvLevel level, Capability capability, ExecutionMode mode) {
    for (const Word width : {16, 32, 64}) {
      if (!out.has(for_width(level, width))) continue;
      out.need(capability);
      out.add_mode(mode, {width});
    }
  };
  add(sdk::spirv_keeps_infinities, Capability::SignedZeroInfNanPreserve,
      ExecutionMode::SignedZeroInfNanPreserve);
  add(sdk::spirv_keeps_subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve);
  add(sdk::spirv_rounds_to_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE);
  // Otherwise the units of a plane need not meet again after a branch.
  if (out.needs(Capability::GroupNonUniform) && out.has(sdk::spirv_reconvergence)) {
    out.need("SPV_KHR_maximal_reconvergence");
    out.add_mode(ExecutionMode::MaximallyReconvergesKHR);
  }
}

class FunctionBody {
 public:
  explicit FunctionBody(Writer& out) : out_(out), ordering_(out), tiles_(out) {
    for (const Type type : out.program.variables) {
      variables_.push_back(out.variable(StorageClass::Function, out.type_of(type)));
    }
    for (std::uint32_t memory = 0; memory < out.program.memories.size(); ++memory) {
      const bool is_global = out.program.memories[memory].space == ir::Space::Global;
      memories_.push_back((is_global ? declare_buffer : declare_array)(out, ordering_, memory));
    }
  }

  void write(Id id) {
    const ir::Instruction& instruction = out_.program.code[id];
    switch (instruction.op) {
      case Op::Load:
      case Op::Store:
      case Op::Atomic: return write_access(out_, *memories_[instruction.subject], id);
      case Op::Part: return;
      case Op::Write:
        return out_.act(Opcode::Store, variables_[instruction.subject],
                        out_[instruction.operands[0]]);
      case Op::If: return out_.begin_if(out_[instruction.operands[0]]);
      case Op::Else: return out_.begin_else();
      case Op::EndIf: return out_.end_if();
      case Op::Loop: return out_.begin_loop(loop_control(out_.program, id));
      case Op::EndLoop: return out_.end_loop();
      case Op::Break:
      case Op::Continue: return write_jump(id);
      case Op::Return: return out_.leave();
      case Op::Barrier:
      case Op::PlaneBarrier: return ordering_.write_barrier(id);
      case Op::TileFill:
      case Op::TileMultiply: return tiles_.compute(instruction);
      case Op::TileLoad:
      case Op::TileStore: return tiles_.move(instruction, *memories_[instruction.bits]);
      default: out_[id] = value_of(instruction);
    }
  }

 private:
  /// Where the two sides of a branch meet only to jump, NVIDIA's driver lets each jump by itself.
  /// It then takes the units for together at the next barrier, though nothing has joined them. So
  /// such a jump gets a condition that the driver cannot see through.
  void write_jump(Id id) {
    const bool is_hidden = units_meet_ && out_.program.code[id - 1].op != Op::If;
    if (is_hidden) {
      const Result zero = out_.hidden_zero();
      out_.begin_if(out_.test(Opcode::IEqual, zero, out_.word(0)));
    }
    out_.program.code[id].op == Op::Break ? out_.break_loop() : out_.continue_loop();
    if (is_hidden) out_.end_if();
  }

  Result value_of(const ir::Instruction& instruction) {
    const auto& [op, type, operands, subject, size, bits, line] = instruction;
    switch (op) {
      case Op::Constant: return out_.literal(type, bits);
      case Op::Parameter: return out_.parameter(subject);
      case Op::UnitPos: return out_.built_in(BuiltIn::LocalInvocationId, 0);
      case Op::CubePos: return out_.built_in(BuiltIn::WorkgroupId, subject);
      case Op::Read: return out_.emit(Opcode::Load, out_.type_of(type), variables_[subject]);
      case Op::Shuffle: return write_shuffle(out_, out_[operands[0]], out_[operands[1]]);
      case Op::Ballot: return write_ballot(out_, out_[operands[0]]);
      case Op::Agreed: return out_[operands[0]];
      default: return compute(out_, instruction);
    }
  }

  Writer& out_;
  Ordering ordering_;
  Tiles tiles_;
  bool units_meet_ = std::ranges::any_of(out_.program.code, [](const ir::Instruction& instruction) {
    return instruction.op >= Op::Barrier;
  });
  Results variables_;
  std::vector<std::unique_ptr<Storage>> memories_;
};

}  // namespace
}  // namespace cubedock::lang::spirv

namespace cubedock::lang {

Generated generate_spirv(const ir::Program& program, const KernelTarget& target) {
  spirv::Writer out{program, target};
  spirv::FunctionBody body{out};
  for (ir::Id id = 0; id < program.code.size(); ++id) body.write(id);
  spirv::write_modes(out);
  out.put(spirv::Section::Source, spirv::Opcode::SourceExtension,
          spirv::words_of(sdk::spirv_language_mark));
  return {out.finish(program.name, out.has(sdk::spirv_memory_model) ? spirv::MemoryModel::Vulkan
                                                                    : spirv::MemoryModel::Glsl450)};
}

}  // namespace cubedock::lang

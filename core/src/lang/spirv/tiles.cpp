// Tiles, as cooperative matrices.
#include "lang/spirv/memory.hpp"

namespace cubedock::lang::spirv {
namespace {

Word tile_element_type(Writer& out, DType dtype) {
  if (dtype == DType::F32) return out.type_of(ir::Type::F32);
  if (dtype == DType::F16) return out.half_type();
  out.need(Capability::BFloat16TypeKHR, "SPV_KHR_bfloat16");
  out.need(Capability::BFloat16CooperativeMatrixKHR);
  return out.type(Opcode::TypeFloat, words_of(16, FloatEncoding::BFloat16));
}

}  // namespace

Tiles::Tiles(Writer& out) : out_(out) {
  for (const auto& [role, dtype] : out.program.tiles) {
    out.need(Capability::GroupNonUniform);
    out.need(Capability::CooperativeMatrixKHR, "SPV_KHR_cooperative_matrix");
    const Word element = tile_element_type(out, dtype);
    const Result scope = out.word(Scope::Subgroup), side = out.word(16);
    // SPIR-V numbers the roles as the IR does.
    const Word type = out.type(Opcode::TypeCooperativeMatrixKHR,
                               words_of(element, scope, side, side, out.word(role)));
    tiles_.push_back({element, type, out.variable(StorageClass::Function, type)});
  }
}

Result Tiles::read(std::uint64_t tile) {
  return out_.emit(Opcode::Load, tiles_[tile].type, tiles_[tile].variable);
}

void Tiles::compute(const ir::Instruction& instruction) {
  const Held& sum = tiles_[instruction.subject];
  if (instruction.op == ir::Op::TileFill) {
    return out_.act(Opcode::Store, sum.variable,
                    out_.emit(Opcode::CompositeConstruct, sum.type, out_[instruction.operands[0]]));
  }
  const Results operands{read(instruction.bits >> 32), read(instruction.bits & UINT32_MAX),
                         read(instruction.subject)};
  out_.act(Opcode::Store, sum.variable,
           out_.emit(Opcode::CooperativeMatrixMulAddKHR, sum.type, operands));
}

void Tiles::move(const ir::Instruction& access, Storage& storage) {
  const Held& tile = tiles_[access.subject];
  const auto [pointer, stride, operands] = storage.tile(access, tile.element_type);
  const Result layout = out_.word(access.size);  // 0 for rows, and 1 for columns
  if (access.op == ir::Op::TileStore) {
    return out_.act(Opcode::CooperativeMatrixStoreKHR, pointer, read(access.subject), layout,
                    stride, operands);
  }
  out_.act(
      Opcode::Store, tile.variable,
      out_.emit(Opcode::CooperativeMatrixLoadKHR, tile.type, pointer, layout, stride, operands));
}

}  // namespace cubedock::lang::spirv

// A thread runs neighbouring cubes one after the other, so each can fetch the next one's data. The
// processor does not foresee that where a cube takes a tile, or its planes take turns along a row.
#include "lang/x86/lowering.hpp"

#include <algorithm>

namespace cubedock::lang::x86 {
namespace {

/// A longer row would push itself out of the cache.
constexpr std::uint64_t max_prefetched_row = 128 << 10;

}  // namespace

void Lowering::find_advance(Id id) {
  const ir::Instruction& made = program_.code[id];
  if (!is_integer(made.type)) return;
  if (made.op == Op::CubePos && made.subject == 0) advances_[id] = select_.constant(Type::I64, 1);
  if (made.op == Op::Convert || made.op == Op::ConvertUnsigned) {
    advances_[id] = advances_[made.operands[0]];
  }
  if (made.op != Op::Add && made.op != Op::Multiply) return;
  Id moving = made.operands[0], other = made.operands[1];
  if (!advances_[moving]) std::swap(moving, other);
  const Value advance = advances_[moving], factor = values_[other];
  if (!advance) return;
  if (made.op == Op::Add) {
    advances_[id] = advances_[other] ? select_.apply(Op::Add, advance, advances_[other]) : advance;
  } else if (uniformity_.values[other].is_uniform() && code_.registers[factor.low].depth == 0) {
    const Value wide =
        factor.type == Type::I64 ? factor : select_.convert(Op::Convert, Type::I64, factor);
    advances_[id] = select_.apply(Op::Multiply, advance, wide);
  }
}

void Lowering::prefetch(const ir::Instruction& access) {
  const Id index = access.operands[1];
  if (program_.memories[access.subject].space != ir::Space::Global || !advances_[index] ||
      values_[index].stride != 1) {
    return;
  }
  Elements next = elements_of(access);
  Value bytes = select_.with(Op::Multiply, advances_[index], next.start.scale);
  const bool is_in_loop = std::ranges::count(blocks_, Op::Loop, &Block::op) != 0;
  // A constant advance is that of a plain stream, or in a loop, of one over the whole tensor.
  if (select_.known(bytes) && (is_in_loop || !switches_planes_)) return;
  if (is_in_loop) {
    bytes = select_.choose(Relation::Below, bytes, select_.constant(Type::I64, max_prefetched_row),
                           bytes, select_.constant(Type::I64, 0));
  }
  next.start.base = select_.apply(Op::Add, {Type::I64, next.start.base}, bytes).low;
  // A vector usually lies across two lines of the cache. Along a row, the first is there already.
  if (!is_in_loop && !select_.known(bytes)) select_.prefetch(next);
  next.start = next.start + (std::int64_t{next.size} * select_.lanes() - 1);
  select_.prefetch(next);
}

}  // namespace cubedock::lang::x86

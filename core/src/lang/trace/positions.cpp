// Positions and counts, from the one-dimensional cubes that a plugin launches.
#include "lang/trace/operands.hpp"

#include <cubedock/lang/cube.hpp>

namespace cubedock::lang {
namespace {

using Kind = ir::Source::Kind;

Trace& trace_for(Axis axis, Where where) {
  Trace& trace = Trace::current(where);
  if (axis && (*axis < 0 || *axis > 2))
    trace.refuse("a launch has the axes 0, 1 and 2, not {}", *axis);
  return trace;
}

Index index_value(Id id) { return value_of(DType::I64, id); }

/// No launch of this signature has more.
std::int64_t most_cubes(const Trace& trace) {
  return ((trace.signature.is_wide ? wide_limit : narrow_limit) - 1) / trace.code.program.cube_size;
}

Index within(const Index& value, std::int64_t low, std::int64_t high) {
  ir::Builder& code = Trace::current().code;
  const Id id = code.refine(index_of(value, "a position"), {low, high});
  return index_value(
      code.range(id).fits_32_bits() ? code.convert(Op::Convert, Type::I64, code.narrow(id)) : id);
}

Index count_along(Trace& trace, Kind kind, int axis) {
  const std::int64_t most = kind == Kind::Spread ? UINT32_MAX : most_cubes(trace);
  return within(index_value(trace.size({kind, 0, static_cast<std::uint32_t>(axis)}, most)), 1,
                most);
}

Index launched_pos(Trace& trace, std::uint32_t axis) {
  const Id position = trace.code.emit({Op::CubePos, Type::I32, {}, axis});
  // Idle cubes are few, so a narrow launch stays within 31 bits with them.
  if (!trace.signature.is_wide) {
    trace.code.refine(position, {0, trace.signature.is_spread ? INT32_MAX : most_cubes(trace) - 1});
  }
  return index_value(trace.code.convert(Op::ConvertUnsigned, Type::I64, position));
}

bool has_one_axis(Trace& trace) {
  trace.hints |= hint_one_axis;
  return trace.signature.has_one_axis;
}

Index launched_index(Trace& trace) {
  if (!trace.signature.is_spread && has_one_axis(trace)) return launched_pos(trace, 0);
  const Kind kind = trace.signature.is_spread ? Kind::Spread : Kind::CubeCount;
  return launched_pos(trace, 0) +
         count_along(trace, kind, 0) *
             (launched_pos(trace, 1) + count_along(trace, kind, 1) * launched_pos(trace, 2));
}

/// The part along an axis of an index in which x moves fastest.
Index along(const Index& index, int axis, Index (*extent)(Axis, Where)) {
  Index rest = index;
  for (int before = 0; before < axis; ++before) rest = rest / extent(before, Where::current());
  return axis == 2 ? rest : Index{rest % extent(axis, Where::current())};
}

}  // namespace

void dismiss_idle_cubes(Trace& trace) {
  if (trace.signature.is_spread) when(launched_index(trace) >= cube_count(), [] { leave(); });
}

Index cube_size(Axis axis, Where where) {
  const auto [x, y, z] = trace_for(axis, where).signature.cube_size;
  return axis ? std::array{x, y, z}.at(static_cast<std::size_t>(*axis)) : x * y * z;
}

Index cube_count(Axis axis, Where where) {
  Trace& trace = trace_for(axis, where);
  if (axis) return count_along(trace, Kind::CubeCount, *axis);
  if (has_one_axis(trace)) return cube_count(0);
  return within(cube_count(0) * cube_count(1) * cube_count(2), 1, most_cubes(trace));
}

Index unit_pos(Axis axis, Where where) {
  ir::Builder& code = trace_for(axis, where).code;
  const Id unit = code.refine(code.emit({Op::UnitPos, Type::I32}), {0, code.program.cube_size - 1});
  const Index index = index_value(code.convert(Op::Convert, Type::I64, unit));
  return axis ? along(index, *axis, cube_size) : index;
}

Index cube_pos(Axis axis, Where where) {
  Trace& trace = trace_for(axis, where);
  if (!axis) return within(launched_index(trace), 0, most_cubes(trace) - 1);
  if (trace.signature.is_spread) return along(cube_pos(), *axis, cube_count);
  return launched_pos(trace, static_cast<std::uint32_t>(*axis));
}

Index absolute_pos(Axis axis, Where where) {
  return cube_pos(axis, where) * cube_size(axis) + unit_pos(axis);
}

Index plane_size() { return Trace::current().target.plane_size; }

Index plane_pos() { return unit_pos() / plane_size(); }

Index lane_pos() { return unit_pos() % plane_size(); }

}  // namespace cubedock::lang

// What the units of a plane or a cube compute together, from shuffles and shared memory.
#include "lang/trace/operands.hpp"

#include <cubedock/lang/cube.hpp>

#include <bit>

namespace cubedock::lang {

using detail::Access;

namespace {

using Combine = Value<> (*)(const Operand&, const Operand&);

std::uint32_t lanes() { return Trace::current().target.plane_size; }
std::uint32_t units() { return Trace::current().code.program.cube_size; }

/// Any value where the plane lacks the lane.
Value<> shuffle(const Value<>& x, const Value<>& lane) {
  if (lanes() == 1) return x;
  ir::Builder& code = Trace::current().code;
  const Id from = code.narrow(index_of(lane & (lanes() - 1), "a lane"));
  const auto move = [&](Id word) {
    return code.emit({Op::Shuffle, code.type_of(word), {word, from}});
  };
  const Typed value = resolve(x);
  return for_each_element(value.dtype, {&value, 1}, [&](std::size_t i) {
    if (size_of(value.dtype) == 4) return move(value[i]);
    const Id bits = to_bits(code, value[i], value.dtype);
    Id moved = move(code.narrow(bits));
    if (size_of(value.dtype) == 8) {
      const Id high = move(code.narrow(code.with(Op::ShiftRightUnsigned, bits, 32)));
      moved = code.apply(Op::Or, code.convert(Op::ConvertUnsigned, Type::I64, moved),
                         code.with(Op::ShiftLeft, code.convert(Op::Convert, Type::I64, high), 32));
    }
    return from_bits(code, moved, value.dtype);
  });
}

Value<> agreed(const Value<>& x, bool by_cube) {
  const Typed value = resolve(x);
  return for_each_element(value.dtype, {&value, 1}, [&](std::size_t i) {
    return Trace::current().code.emit(
        {Op::Agreed, type_of(value.dtype), {value[i]}, 0, 0, by_cube ? 1U : 0U});
  });
}

/// Over each `count` neighbouring lanes, which all get the result.
Value<> butterfly(const Value<>& x, Combine combine, std::uint32_t count) {
  Value<> result = x;
  for (std::uint32_t step = count / 2; step != 0; step /= 2) {
    result = combine(result, shuffle(result, lane_pos() ^ step));
  }
  return result;
}

Value<> over_plane(const Value<>& x, Combine combine) {
  if (lanes() == 1) return x;
  if (units() % lanes() == 0) return agreed(butterfly(x, combine, lanes()), false);
  Value<> result = x;
  for (std::uint32_t step = lanes() / 2; step != 0; step /= 2) {
    const Value<> other = shuffle(result, lane_pos() + step);
    result = select(unit_pos() + step < units(), combine(result, other), result);
  }
  return agreed(shuffle(result, Index{0}), false);
}

/// A processor runs a cube's planes in order from one barrier to the next. So each can add its
/// lanes to those before, and only the last need combine them.
Value<> over_planes_in_turn(const Value<>& x, Combine combine, std::uint32_t planes) {
  const std::size_t width = x.width();
  const Tensor<> parts = shared(x.dtype(), {lanes() + 1, width});
  const auto own = [&] { return parts.vector(width, lane_pos(), 0); };
  when(plane_pos() == 0, [&] { own() = x; }, [&] { own() = combine(own(), x); });
  when(plane_pos() == planes - 1,
       [&] { parts.vector(width, lanes(), 0) = over_plane(own(), combine); });
  barrier();
  return parts.vector(width, lanes(), 0);
}

Value<> over_cube(const Value<>& x, Combine combine) {
  const std::uint32_t planes = (units() + lanes() - 1) / lanes();
  if (Trace::current().target.target == "x86_64" && planes > 1 && units() % lanes() == 0) {
    return over_planes_in_turn(x, combine, planes);
  }
  const Value<> own = over_plane(x, combine);
  if (planes == 1) return lanes() == 1 ? own : agreed(own, true);

  const std::size_t width = x.width();
  const Tensor<> parts = shared(x.dtype(), {planes, width});
  // The last turn's readers must be done.
  if (!Trace::current().loops.empty()) barrier();
  when(lane_pos() == 0, [&] { parts.vector(width, plane_pos(), 0) = own; });
  barrier();
  if (units() % lanes() == 0 && planes <= lanes() && std::has_single_bit(planes)) {
    return agreed(butterfly(parts.vector(width, lane_pos() % planes, 0), combine, planes), true);
  }
  Variable<> result{parts.vector(width, 0, 0)};
  for_range(1, planes,
            [&](const Value<>& i) { result = combine(result, parts.vector(width, i, 0)); });
  return result;
}

Value<> reduce(std::string_view name, const Operand& x, Combine combine,
               Value<> (*over)(const Value<>&, Combine)) {
  const Value<> value = Access::value(resolve(name, Takes::Numbers, {x}).front());
  const DType dtype = value.dtype();
  const Value<> result = over(cast(value, sum_dtype(dtype)), combine);
  return name.ends_with("sum") ? result : cast(result, dtype);
}

}  // namespace

void barrier(Where where) { Trace::current(where).code.emit({Op::Barrier}); }

void plane_barrier(Where where) {
  if (Trace& trace = Trace::current(where); lanes() != 1) trace.code.emit({Op::PlaneBarrier});
}

Value<> cube_sum(const Operand& x) { return reduce("cube_sum", x, operator+, over_cube); }
Value<> cube_min(const Operand& x) { return reduce("cube_min", x, minimum, over_cube); }
Value<> cube_max(const Operand& x) { return reduce("cube_max", x, maximum, over_cube); }
Value<> plane_sum(const Operand& x) { return reduce("plane_sum", x, operator+, over_plane); }
Value<> plane_min(const Operand& x) { return reduce("plane_min", x, minimum, over_plane); }
Value<> plane_max(const Operand& x) { return reduce("plane_max", x, maximum, over_plane); }

Value<> plane_ballot(const Operand& condition) {
  const Id holds = scalar_of(condition, "a condition", Takes::Truths);
  if (lanes() == 1) return cast(condition, DType::I64);
  return value_of(DType::I64, Trace::current().code.emit({Op::Ballot, Type::I64, {holds}}));
}

Value<> plane_any(const Operand& condition) { return plane_ballot(condition) != 0; }

Value<> plane_all(const Operand& condition) { return plane_ballot(!condition) == 0; }

Value<> plane_shuffle(const Operand& x, const Operand& lane) {
  const Value<> value{x}, from = value_of(DType::I64, index_of(lane, "a lane"));
  const Value<> is_there =
      from >= 0 && from < lanes() && plane_pos() * lanes() + (from & (lanes() - 1)) < units();
  return select(is_there, shuffle(value, from), cast(0, value.dtype()));
}

}  // namespace cubedock::lang

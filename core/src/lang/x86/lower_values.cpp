// Instructions that compute, and those that access variables and memory.
#include "lang/x86/lowering.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::lang::x86 {

void Lowering::lower(Id id) {
  const Op op = program_.code[id].op;
  if (is_control(op) || op == Op::Barrier) {
    lower_control(id);
  } else if (op >= Op::Load && op <= Op::Atomic) {
    if (op != Op::Part) access(id);
  } else if (op == Op::Write) {
    write(id);
  } else if (op != Op::PlaneBarrier && !defer(id)) {
    values_[id] = compute(id);
    find_advance(id);
  }
}

Value Lowering::value(Id id) { return deferred_[id].terms != 0 ? compute(id) : values_[id]; }

Value Lowering::compute(Id id) {
  const ir::Instruction& made = program_.code[id];
  const ir::Pattern& pattern = uniformity_.values[id];
  // Where the first lane's result tells all, the first lane's operands are enough.
  const bool is_regular = pattern.kind != ir::Pattern::Kind::Any;
  std::vector<Value> x;
  for (const Id operand : made.operands) {
    x.push_back(value(operand));
    if (is_regular && made.op != Op::Shuffle) x.back().stride = 0;
  }

  Value found = [&]() -> Value {
    switch (made.op) {
      case Op::Constant: return select_.constant(made.type, made.bits);
      case Op::Parameter: return parameters_[made.subject];
      case Op::UnitPos: return unit_pos_;
      case Op::CubePos: return cube_pos_[made.subject];
      case Op::Read: return select_.snapshot(variables_[made.subject]);
      case Op::Select: return select_.select(x[0], x[1], x[2]);
      case Op::MultiplyAdd: return select_.multiply_add(x[0], x[1], x[2]);
      case Op::PackedDot:
        // The bits of a uniform float are in all lanes already.
        for (const std::size_t i : {0, 1}) {
          const ir::Instruction& factor = program_.code[made.operands[i]];
          if (factor.op == Op::Reinterpret) x[i] = value(factor.operands[0]).as(Type::I32);
        }
        return select_.packed_dot(x[0], x[1], x[2], made.bits);
      case Op::Shuffle: return select_.shuffle(x[0], x[1]);
      case Op::Agreed: return select_.first_lane(x[0]);
      case Op::Ballot:
        return select_.bits(select_.apply(Op::And, x[0], existing_units())).as(Type::I64);
      case Op::And:
        // So a lane's position is a constant, and what follows from it leaves every loop.
        if (const auto mask = select_.known(x[1]);
            mask && is_regular &&
            static_cast<int>(std::bit_width(*mask)) <= uniformity_.values[made.operands[0]].zeros) {
          return select_.constant(made.type, 0);
        }
        break;
      default: break;
    }
    if (made.op == Op::Exp2 || made.op >= Op::TileFill) {
      cubedock::detail::fail(ErrorCode::Unsupported, "x86_64 has neither tiles nor a quick exp2");
    }
    if (made.op >= Op::Convert) return select_.convert(made.op, made.type, x[0]);
    return x.size() == 1 ? select_.apply(made.op, x[0]) : select_.apply(made.op, x[0], x[1]);
  }();
  if (!is_regular || is_float(made.type)) return found;
  found = select_.first_lane(found);
  found.stride = pattern.stride;
  return found;
}

void Lowering::declare(std::uint32_t variable) {
  const Type type = program_.variables[variable];
  const ir::Pattern& pattern = uniformity_.variables[variable];
  variables_[variable] =
      select_.variable(type, pattern.kind != ir::Pattern::Kind::Any && !is_float(type));
  variables_[variable].stride = pattern.stride;
}

void Lowering::write(Id id) {
  const ir::Instruction& made = program_.code[id];
  if (!variables_[made.subject]) declare(made.subject);
  if (is_overwritten_[id]) return;
  const Value variable = variables_[made.subject], given = value(made.operands[0]);
  if (uniformity_.values[id].is_uniform()) return select_.assign(variable, given);
  code_.on(Path::Full, [&] { select_.assign(variable, given); });
  code_.on(Path::Masked,
           [&] { select_.assign(variable, select_.select(active_, given, variable)); });
}

void Lowering::access(Id id) {
  const ir::Instruction& made = program_.code[id];
  Id end = id;
  do {
    const bool is_scalar = uniformity_.values[id].is_uniform() && !is_float(made.type);
    if (made.type != Type::Void) values_[end] = select_.fresh(made.type, is_scalar);
  } while (++end < program_.code.size() && program_.code[end].op == Op::Part);

  const auto if_any = [&](const Value& mask) {
    if (!mask) return access_on_path(id, mask);
    const Label none = code_.new_label();
    for (Id part = id; part < end && made.type != Type::Void; ++part) {
      select_.assign(values_[part], select_.constant(made.type, 0));
    }
    select_.jump_if_all(mask, false, none);
    code_.scoped([&] { access_on_path(id, mask); });
    code_.place(none);
  };
  const Id condition = made.operands[0];
  const bool is_sure =
      program_.code[condition].op == Op::Constant && program_.code[condition].bits != 0;
  const Label entry = is_sure ? 0 : offer_entry(), after = code_.new_label();
  code_.on(Path::Full, [&] {
    const Value mask = is_sure ? Value{} : guard(condition, entry);
    prefetch(made);
    if_any(mask);
    code_.place(after);
  });
  code_.on(Path::Masked, [&] {
    if (is_sure) return access_on_path(id, active_);
    if_any(select_.apply(Op::And, active_, value(condition)));
    select_.jump_if_all(active_, true, after, Path::Full);
  });
}

void Lowering::access_on_path(Id id, const Value& mask) {
  const ir::Instruction& made = program_.code[id];
  Elements elements = elements_of(made);
  std::vector<Value> given;
  for (const Id operand : std::span{made.operands.data(), made.operands.size()}.subspan(2)) {
    const bool is_uniform = uniformity_.values[operand].is_uniform() &&
                            uniformity_.values[made.operands[1]].is_uniform();
    given.push_back(is_uniform ? select_.first_lane(value(operand)) : value(operand));
  }
  if (made.op == Op::Atomic) {
    const bool is_global = program_.memories[made.subject].space == ir::Space::Global;
    const auto op = static_cast<ir::AtomicOp>(made.bits);
    return select_.assign(values_[id], select_.atomic(op, elements, given, mask, is_global));
  }

  elements.size = std::min(elements.size, size_of(given.empty() ? made.type : given[0].type));
  // A uniform value is in every lane, active or not.
  const bool is_for_all = made.op == Op::Load && uniformity_.values[id].is_uniform() &&
                          program_.memories[made.subject].space != ir::Space::Local;
  for (std::uint32_t part = 0; part < made.size / elements.size; ++part) {
    if (made.op == Op::Store) {
      select_.store(elements, given[part], mask);
    } else {
      select_.assign(values_[id + part],
                     select_.load(made.type, elements, is_for_all ? Value{} : mask));
    }
    elements.start = elements.start + elements.size;
  }
}

Elements Lowering::elements_of(const ir::Instruction& access) {
  Elements elements{memories_[access.subject], value(access.operands[1]), access.size};
  Value& index = elements.index;
  if (program_.memories[access.subject].space == ir::Space::Local) {
    // The units' copies of an element lie side by side.
    Value lane = select_.constant(index.type, 0);
    lane.stride = 1;
    const bool is_uniform = select_.is_scalar(index) && index.stride == 0;
    index = select_.with(Op::Multiply, index, select_.lanes());
    if (is_uniform) index.stride = 1;
    if (!is_uniform) index = select_.apply(Op::Add, index, lane);
    return elements;
  }

  // A constant term becomes part of the address. The sum does not wrap, since it is not negative.
  const ir::Instruction& sum = program_.code[access.operands[1]];
  if (sum.op != Op::Add || sum.type != Type::I32 || !select_.is_scalar(index)) return elements;
  const Value rest = value(sum.operands[0]);
  if (const auto term = select_.known(value(sum.operands[1])); term && *term < 1 << 20) {
    elements.start = elements.start + static_cast<std::int64_t>(*term * elements.start.scale);
    index = rest;
    elements.may_be_negative = true;
  }
  return elements;
}

}  // namespace cubedock::lang::x86

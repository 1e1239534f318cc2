// What surrounds a kernel's code: its arguments, and the loops over cubes and planes.
#include "lang/x86/lowering.hpp"
#include "support/arithmetic.hpp"

#include <cubedock/cube.h>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace cubedock::lang::x86 {
namespace {

Address field_of(const Value& pointer, std::size_t offset) {
  return Address{pointer.low} + static_cast<std::int64_t>(offset);
}

std::vector<bool> find_overwritten(const ir::Program& program) {
  std::vector<bool> is_overwritten(program.code.size());
  std::map<std::uint32_t, Id> unread;
  for (Id id = 0; id < program.code.size(); ++id) {
    const ir::Instruction& made = program.code[id];
    if (is_control(made.op)) unread.clear();
    if (made.op == Op::Read) unread.erase(made.subject);
    if (made.op != Op::Write) continue;
    const auto [entry, is_new] = unread.try_emplace(made.subject, id);
    if (!is_new) is_overwritten[std::exchange(entry->second, id)] = true;
  }
  return is_overwritten;
}

}  // namespace

Lowering::Lowering(const ir::Program& program, Code& code, Selector& selector)
    : program_(program),
      code_(code),
      select_(selector),
      uniformity_(ir::find_uniformity(program, selector.lanes())),
      planes_((program.cube_size - 1) / selector.lanes() + 1),
      switches_planes_(planes_ > 1 &&
                       std::ranges::count(program.code, Op::Barrier, &ir::Instruction::op) != 0),
      values_(program.code.size()),
      variables_(program.variables.size()),
      deferred_(program.code.size()),
      is_overwritten_(find_overwritten(program)),
      advances_(program.code.size()) {}

Layout Lowering::run() {
  Value left;
  std::array<Value, 3> position, count;
  code_.on(Path::Full, [&] {
    const Value cube = select_.load_scalar(Type::I64, {workspace_pointer}, 8);
    left = select_.variable(Type::I64, true);
    select_.assign(left, select_.load_scalar(Type::I64, Address{workspace_pointer} + 8, 8));
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto along = [&](std::size_t field) {
        return select_.load_scalar(Type::I32, field_of(cube, field + 4 * axis), 4);
      };
      position[axis] = select_.variable(Type::I32, true);
      select_.assign(position[axis], along(offsetof(cubedock_cube, position)));
      count[axis] = along(offsetof(cubedock_cube, count));
    }
    load_arguments(cube);
  });

  const Label start = code_.new_label(), placed = code_.new_label();
  code_.open_loop();
  code_.on(Path::Full, [&] {
    code_.place(start);
    for (std::size_t axis = 0; axis < 3; ++axis) cube_pos_[axis] = select_.snapshot(position[axis]);
  });
  lower_planes();
  code_.on(Path::Full, [&] {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      select_.assign(position[axis], select_.with(Op::Add, position[axis], 1));
      select_.jump_if(Relation::NotEqual, position[axis], count[axis], placed);
      select_.assign(position[axis], select_.constant(Type::I32, 0));
    }
    code_.place(placed);
    select_.assign(left, select_.with(Op::Subtract, left, 1));
    select_.jump_if(Relation::NotEqual, left, select_.constant(Type::I64, 0), start);
  });
  code_.close_loop();
  return layout_;
}

void Lowering::load_arguments(const Value& cube) {
  const Value arguments =
      select_.load_scalar(Type::I64, field_of(cube, offsetof(cubedock_cube, arguments)), 8);
  std::size_t taken = 0;
  const auto next = [&] {
    return select_.load_scalar(Type::I64, field_of(arguments, 8 * taken++), 8);
  };
  for (const ir::Memory& memory : program_.memories) {
    Address& start = memories_.emplace_back();
    start.scale = static_cast<std::uint8_t>(memory.element_size);
    if (memory.space == ir::Space::Global) {
      start.base = next().low;
      continue;
    }
    const bool is_local = memory.space == ir::Space::Local;
    std::uint64_t& used = is_local ? layout_.frame : layout_.workspace;
    start.base = is_local ? frame_pointer : workspace_pointer;
    start.offset = static_cast<std::int32_t>(used);
    used += cubedock::detail::align_up(memory.size * (is_local ? select_.lanes() : 1), 64);
  }
  for (const ir::Parameter& parameter : program_.parameters) {
    parameters_.push_back(
        select_.load_scalar(parameter.type, {next().low}, size_of(parameter.type)));
  }
}

/// Without a barrier, each plane runs to its end before the next starts, and all use one frame.
void Lowering::lower_planes() {
  const auto number = [&](std::uint64_t x) { return select_.constant(Type::I32, x); };
  const Label start = code_.new_label(), done = code_.new_label();
  // The first unit of the running plane, or where they take turns, the planes that have not ended.
  Value counter;
  code_.on(Path::Full, [&] {
    if (planes_ == 1) return;
    counter = select_.variable(Type::I32, true);
    select_.assign(counter, number(switches_planes_ ? planes_ : 0));
  });
  code_.open_loop();
  code_.on(Path::Full, [&] {
    if (switches_planes_)
      code_.emit({.op = Opcode::StartPlanes, .number = planes_, .label = start});
    code_.place(start);
    unit_pos_ = planes_ == 1 ? number(0)
                : switches_planes_
                    ? select_.load_scalar(Type::I32, Address{frame_pointer} + first_unit_offset, 4)
                    : select_.snapshot(counter);
    unit_pos_.stride = 1;
  });
  lower_plane();
  code_.on(Path::Full, [&] {
    if (switches_planes_) {
      select_.assign(counter, select_.with(Op::Subtract, counter, 1));
      select_.jump_if(Relation::Equal, counter, number(0), done);
      code_.emit({Opcode::Retire});
      code_.place(done);
    } else if (planes_ > 1) {
      select_.assign(counter, select_.with(Op::Add, counter, select_.lanes()));
      select_.jump_if(Relation::Below, counter, number(program_.cube_size), start);
    }
  });
  code_.close_loop();
}

void Lowering::lower_plane() {
  const Label start = code_.new_label();
  end_ = code_.new_label();
  active_ = new_mask();
  for (std::uint32_t variable = 0; variable < variables_.size(); ++variable) {
    if (!uniformity_.is_scoped[variable]) declare(variable);
  }
  if (const std::uint32_t rest = program_.cube_size % select_.lanes(); rest != 0) {
    code_.on(Path::Full, [&] {
      select_.jump_if(Relation::Equal, unit_pos_,
                      select_.constant(Type::I32, program_.cube_size - rest), start, Path::Masked);
    });
    code_.on(Path::Masked, [&] {
      code_.place(start);
      select_.assign(active_, existing_units());
    });
  }
  for (Id id = 0; id < program_.code.size(); ++id) lower(id);
  code_.place(end_);
  code_.on(Path::Masked, [&] { code_.jump(end_, Path::Full); });
}

Value Lowering::existing_units() {
  if (program_.cube_size % select_.lanes() == 0) return select_.constant(Type::Bool, 1);
  return select_.with(Op::LessUnsigned, unit_pos_, program_.cube_size);
}

}  // namespace cubedock::lang::x86

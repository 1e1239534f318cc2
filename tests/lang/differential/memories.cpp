// The generator's launches, tensors and arrays, and the places in them that a unit may access.
#include "differential/arithmetic.hpp"
#include "differential/generator.hpp"

#include <algorithm>

namespace cubedock::test::differential {

void Generator::choose_launch() {
  program_.cube_size = dice_.one_of<CubeSize>({{1},
                                               {2},
                                               {5},
                                               {8},
                                               {13},
                                               {16},
                                               {24},
                                               {32},
                                               {33},
                                               {64},
                                               {3, 2},
                                               {4, 4},
                                               {2, 3, 3},
                                               {1, 7, 5}});
  program_.cube_count = dice_.one_of<std::array<std::uint64_t, 3>>(
      {{1, 1, 1}, {1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {1, 2, 1}, {2, 1, 2}});
  if (program_.units() < 8 && dice_.percent(30)) program_.cube_count = {3, 2, 3};
  if (dice_.percent(6)) {
    program_.cube_size = dice_.one_of<CubeSize>({{96}, {128}, {100}, {8, 8, 3}, {256}});
    program_.cube_count = {1, 1, 1};
  } else if (program_.units() <= 8 && dice_.percent(10)) {
    // Past the limit that most devices have for this axis.
    program_.cube_count = {1, 65537, 1};
    program_.cube_step = 16384;
  }
}

void Generator::add_memory(Space space, DType dtype, Shape shape, const Use& use) {
  Memory memory{space, dtype, std::move(shape), {}, 0, program_.buffers.size()};
  const std::size_t rank = memory.shape.size();
  const bool is_global = space == Space::Global;
  const bool is_transposed = is_global && dice_.percent(20),
             is_padded = is_global && dice_.percent(40);
  const std::uint64_t unit = is_global && dice_.percent(50) ? 16 / size_of(dtype) : 1;
  std::uint64_t count = is_global && dice_.percent(10) ? 3 : 1;
  memory.strides.resize(rank);
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = is_transposed ? i : rank - 1 - i;
    // An input repeats along an axis that no buffer could hold.
    if (memory.shape[axis] > UINT32_MAX) continue;
    memory.strides[axis] = count;
    count *= std::max<std::uint64_t>(memory.shape[axis], 1);
    if (is_padded) count = (count / unit + 1) * unit;
  }
  if (is_global) memory.offset = unit * dice_.below(6);

  Storage storage{dtype, std::vector<Word>(memory.offset + count + (is_global ? 8 : 0))};
  for (Word& word : storage.words) {
    word = use.role == Role::Accumulated && is_float(dtype)
               ? convert(DType::I64, dtype, dice_.between(-9, 9))
               : dice_.word(dtype);
  }
  program_.buffers.push_back(std::move(storage));
  program_.memories.push_back(std::move(memory));
  uses_.push_back(use);
}

void Generator::add_rows(Space space, DType dtype, Use use) {
  const std::uint64_t cubes = (program_.cubes() + program_.cube_step - 1) / program_.cube_step;
  const std::uint64_t rows = program_.units() * (space == Space::Global ? cubes : 1);
  use.row_length = dice_.one_of({1, 1, 2, 3, 4, 4, 8});
  const auto length = static_cast<std::uint64_t>(use.row_length);
  Shape shape = dice_.percent(40) ? Shape{rows * length} : Shape{rows, length};
  if (shape[0] > 1 && dice_.percent(30)) --shape[0];
  add_memory(space, dtype, std::move(shape), use);
}

void Generator::add_memories() {
  const std::uint64_t cubes = (program_.cubes() + program_.cube_step - 1) / program_.cube_step;
  add_memory(Space::Global, DType::I64, {cubes * program_.units()}, {Role::Private});
  for (Word i = dice_.between(2, 3); i > 0; --i) {
    Shape shape(dice_.one_of({0, 1, 1, 1, 1, 1, 2, 2, 2, 3}));
    for (std::uint64_t& extent : shape) extent = dice_.between(1, shape.size() == 1 ? 150 : 12);
    if (!shape.empty() && dice_.percent(10))
      shape[0] = dice_.one_of({0ULL, 1ULL << 32, 5ULL << 31});
    add_memory(Space::Global, dice_.any_type(), std::move(shape), {Role::Input});
  }
  for (Word i = dice_.between(1, 2); i > 0; --i) {
    add_rows(Space::Global, dice_.any_type(), {Role::Private});
  }
  if (dice_.percent(15)) {  // The same tensor as two arguments.
    program_.memories.push_back(program_.memories.back());
    uses_.push_back(uses_.back());
  }
  if (dice_.percent(40)) {
    Shape shape{dice_.one_of<std::uint64_t>({1, 3, 4, 8, 8, 8, 8, 300})};
    if (shape[0] < 8 && dice_.percent(50)) shape.push_back(3);
    add_memory(Space::Local, dice_.any_type(), std::move(shape), {Role::Private});
  }
  for (Word i = works_together_ ? dice_.between(0, 2) : 0; i > 0; --i) {
    const Space space = dice_.percent(80) ? Space::Shared : Space::Global;
    const Scope scope = dice_.percent(75) ? Scope::Cube : Scope::Plane;
    add_rows(space, dice_.any_type(), {Role::Exchanged, scope});
  }
  if (dice_.percent(50)) {
    using enum DType;
    DType dtype = dice_.one_of({I32, I32, U32, U32, I64, F32, F32, F64});
    if (size_of(dtype) == 8 && !(traits_.has_i64_atomics && traits_.has_f64)) dtype = U32;
    const Op op{static_cast<std::uint8_t>(static_cast<std::uint64_t>(Op::AtomicAdd) +
                                          dice_.below(is_float(dtype) ? 3 : 6))};
    const Space space = works_together_ && dice_.percent(50) ? Space::Shared : Space::Global;
    add_rows(space, dtype, {.role = Role::Accumulated, .atomic = op});
  }
}

std::optional<std::size_t> Generator::find_memory(bool (Generator::*suits)(std::size_t) const,
                                                  std::optional<DType> dtype) {
  std::vector<std::size_t> found;
  for (std::size_t i = 1; i < uses_.size(); ++i) {
    if ((this->*suits)(i) && (!dtype || dtype == program_.memories[i].dtype)) found.push_back(i);
  }
  return found.empty() ? std::nullopt : std::optional{found[dice_.below(found.size())]};
}

bool Generator::is_input(std::size_t memory) const { return uses_[memory].role == Role::Input; }

bool Generator::is_readable(std::size_t memory) const { return !is_accumulating(memory); }

bool Generator::is_writable(std::size_t memory) const {
  const Role role = uses_[memory].role;
  return role == Role::Private || (role == Role::Exchanged && fenced_ == memory);
}

bool Generator::is_accumulating(std::size_t memory) const {
  return uses_[memory].role == Role::Accumulated && (fenced_ == memory || !needs_barriers(memory));
}

bool Generator::needs_barriers(std::size_t memory) const {
  return uses_[memory].role == Role::Exchanged || program_.memories[memory].space == Space::Shared;
}

Expression Generator::row_of(std::size_t memory, const Expression& unit) const {
  if (program_.memories[memory].space == Space::Shared) return unit;
  const Expression step = literal(static_cast<Word>(program_.cube_step));
  const Expression cube = node(Op::Divide, DType::I64, {position(Op::CubePos), step});
  const Expression first = node(Op::Multiply, DType::I64, {cube, position(Op::CubeSize)});
  return node(Op::Add, DType::I64, {first, unit});
}

Expression Generator::place(std::size_t memory, std::size_t width, int depth, Scope scope) {
  const auto& [space, dtype, shape, strides, offset, buffer] = program_.memories[memory];
  const Use& use = uses_[memory];
  Expression load{Op::Load, dtype, shape.empty() ? 1 : width, static_cast<Word>(memory)};
  for (const std::uint64_t extent : shape) {
    Expression at = index(depth, scope);
    if (dice_.percent(space == Space::Local ? 50 : 15)) {
      at = literal(dice_.between(-1, static_cast<Word>(extent)));
    } else if (dice_.percent(60)) {
      at = node(Op::Remainder, DType::I64, {at, literal(static_cast<Word>(extent) + 1)});
    }
    if (dice_.percent(15)) at = node(Op::Cast, dice_.integer_type(), {at});
    load.operands.push_back(std::move(at));
  }
  const bool is_own = is_writable(memory);
  const bool is_free = use.role == Role::Input || use.role == Role::Accumulated ||
                       space == Space::Local ||
                       (!is_own && space == Space::Shared && use.scope == Scope::Cube);
  if (is_free) return load;

  Expression unit = position(Op::UnitPos);
  if (!is_own) {
    const auto with = [](Op op, const Expression& a, const Expression& b) {
      return node(op, DType::I64, {a, b});
    };
    const Expression other = node(Op::Cast, DType::I64, {load.operands[0]});
    if (use.scope == Scope::Plane) {
      const Expression last = with(Op::Subtract, position(Op::CubeSize), literal(1));
      const Expression first = with(Op::Subtract, unit, position(Op::LanePos));
      unit = with(Op::Add, first, with(Op::Remainder, other, position(Op::PlaneSize)));
      unit = with(Op::Minimum, unit, last);
    } else {
      unit = with(Op::Remainder, other, position(Op::CubeSize));
    }
  }
  Expression row = row_of(memory, unit);
  if (shape.size() == 1) {
    load.width = std::min<std::size_t>(width, use.row_length);
    const Word spare = use.row_length - static_cast<Word>(load.width);
    row = node(Op::Multiply, DType::I64, {row, literal(use.row_length)});
    row = node(Op::Add, DType::I64, {row, literal(dice_.between(0, spare))});
  }
  load.operands[0] = frozen(std::move(row));
  return load;
}

Statement Generator::fill_shared(std::size_t memory) {
  const DType dtype = program_.memories[memory].dtype;
  const Word length = uses_[memory].row_length;
  Expression row{Op::Load, dtype, static_cast<std::size_t>(length), static_cast<Word>(memory)};
  row.operands = {position(Op::UnitPos), literal(0)};
  if (program_.memories[memory].shape.size() == 1) {
    row.operands = {node(Op::Multiply, DType::I64, {position(Op::UnitPos), literal(length)})};
  }
  const Expression mark = node(Op::Add, DType::I64, {position(Op::AbsolutePos), literal(1)});
  const Expression stored = node(Op::Cast, dtype, {node(Op::Cast, DType::I8, {mark})});
  const Statement store{Statement::Kind::Store, 0, {frozen(row), frozen(stored)}, {}, {}, true};
  return {Statement::Kind::Fenced, static_cast<Word>(Scope::Cube), {}, {store}, {}, true};
}

}  // namespace cubedock::test::differential

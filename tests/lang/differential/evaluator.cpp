#include "differential/evaluator.hpp"

#include "differential/arithmetic.hpp"

#include <algorithm>
#include <span>

namespace cubedock::test::differential {
namespace {

/// Runs a cube's units in step, statement by statement, so that barriers have nothing to do.
class Evaluator {
 public:
  Evaluator(const Program& program, const Traits& traits)
      : buffers(program.buffers),
        program_(program),
        traits_(traits),
        plane_size_(traits.plane_size),
        sizes_{program.cube_size.x, program.cube_size.y, program.cube_size.z, program.units()},
        names_(program.name_count) {
    std::ranges::copy(program.cube_count, counts_.begin());
    counts_[3] = static_cast<Word>(program.cubes());
  }

  void run_cube(Word cube) {
    cube_ = cube;
    for (const Memory& memory : program_.memories) {
      if (memory.space != Space::Local) continue;
      const std::size_t count = program_.buffers[memory.buffer].words.size();
      buffers[memory.buffer].words.assign(count * program_.units(), 0);
    }
    Units all;
    for (Word unit = 0; unit < sizes_[3]; ++unit) all.push_back(unit);
    Jumps jumps;
    run(program_.body, all, jumps);
  }

  std::vector<Storage> buffers;
  std::int64_t steps_left = 1'000'000;

 private:
  using Units = std::vector<Word>;
  using Kind = Statement::Kind;
  using Words = std::array<Word, 16>;
  struct Jumps {
    Units broken, continued;
  };

  static Word along(Word position, const std::array<Word, 4>& extents, Word axis) {
    if (axis == 3) return position;
    for (Word before = 0; before < axis; ++before) position /= extents[before];
    return position % extents[axis];
  }

  /// Null outside the memory.
  Word* find(const Expression& load, Word unit, std::size_t element) {
    const Memory& memory = program_.memories[load.subject];
    std::uint64_t at = memory.offset;
    if (memory.space == Space::Local) at += unit * program_.buffers[memory.buffer].words.size();
    for (std::size_t axis = 0; axis < memory.shape.size(); ++axis) {
      std::uint64_t index = value(load.operands[axis], unit);
      if (axis + 1 == memory.shape.size()) index += element;
      if (index >= memory.shape[axis]) return nullptr;
      at += index * memory.strides[axis];
    }
    return &buffers[memory.buffer].words.at(at);
  }

  Word value(const Expression& expression, Word unit, std::size_t element = 0) {
    const Word word = compute_element(expression, unit, expression.width == 1 ? 0 : element);
    steps_left = traits_.may_flush(expression.dtype, word) ? 0 : steps_left - 1;
    return word;
  }

  Word compute_element(const Expression& expression, Word unit, std::size_t element) {
    const auto& [op, dtype, width, subject, operands, is_fixed] = expression;
    switch (op) {
      case Op::Literal: return subject;
      case Op::Name: return names_[subject][unit][element];
      case Op::Scalar: return program_.scalars[subject].word;
      case Op::UnitPos: return along(unit, sizes_, subject);
      case Op::CubePos: return along(cube_, counts_, subject);
      case Op::AbsolutePos:
        return along(cube_, counts_, subject) * sizes_[subject] + along(unit, sizes_, subject);
      case Op::CubeCount: return counts_[subject];
      case Op::CubeSize: return sizes_[subject];
      case Op::PlaneSize: return plane_size_;
      case Op::PlanePos: return unit / plane_size_;
      case Op::LanePos: return unit % plane_size_;
      case Op::Extent:
        return static_cast<Word>(program_.memories[subject].shape[operands[0].subject]);
      case Op::Load: {
        const Word* found = find(expression, unit, element);
        return found != nullptr ? *found : 0;
      }
      case Op::Join:
        return element < operands[0].width ? value(operands[0], unit, element)
                                           : value(operands[1], unit, element - operands[0].width);
      case Op::Element: return value(operands[0], unit, subject);
      case Op::VectorSum: {
        std::vector<Word> terms(operands[0].width);
        for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = value(operands[0], unit, i);
        return fold(Op::Add, dtype, terms);
      }
      default: break;
    }
    std::array<Word, 3> words{};
    for (std::size_t i = 0; i < operands.size(); ++i) words[i] = value(operands[i], unit, element);
    return compute(expression, words);
  }

  Words all_of(const Expression& expression, Word unit, std::size_t width) {
    Words words{};
    for (std::size_t i = 0; i < width; ++i) words[i] = value(expression, unit, i);
    return words;
  }

  /// Sums of floats are exact by construction, and are rounded at the end.
  static Word fold(Op op, DType dtype, std::span<const Word> words) {
    const DType wide = is_float(dtype) ? DType::F64 : dtype;
    Word total = words[0];
    for (const Word word : words.subspan(1)) total = compute(op, wide, total, word);
    return convert(wide, dtype, total);
  }

  Word atomic(const Expression& expression, Word unit) {
    constexpr std::array ops{Op::Add, Op::Minimum, Op::Maximum, Op::And, Op::Or, Op::Xor};
    Word* cell = find(expression.operands[0], unit, 0);
    if (cell == nullptr) return 0;
    const Word before = *cell, given = value(expression.operands.back(), unit);
    if (expression.op < Op::Exchange) {
      const int index = static_cast<int>(expression.op) - static_cast<int>(Op::AtomicAdd);
      *cell = compute(ops.at(index), expression.dtype, before, given);
    } else if (expression.op == Op::Exchange || before == value(expression.operands[1], unit)) {
      *cell = given;
    }
    return before;
  }

  /// For the `count` units from `first` on.
  void collective(const Statement& let, Word first, Word count) {
    const auto& [op, dtype, width, subject, operands, is_fixed] = let.operands[0];
    for (std::size_t element = 0; element < width; ++element) {
      std::vector<Word> given(count);
      for (Word i = 0; i < count; ++i) given[i] = value(operands[0], first + i, element);
      std::uint64_t common = 0;
      if (op == Op::CubeSum || op == Op::PlaneSum) common = fold(Op::Add, dtype, given);
      if (op == Op::CubeMin || op == Op::PlaneMin) common = fold(Op::Minimum, dtype, given);
      if (op == Op::CubeMax || op == Op::PlaneMax) common = fold(Op::Maximum, dtype, given);
      if (op == Op::PlaneAny) common = fold(Op::Or, dtype, given);
      if (op == Op::PlaneAll) common = fold(Op::And, dtype, given);
      for (Word i = 0; i < count && op == Op::Ballot; ++i) common |= given[i] << i;
      for (Word unit = first; unit < first + count; ++unit) {
        const Word lane = op == Op::Shuffle ? value(operands[1], unit) : -1;
        name(let, unit)[element] = lane >= 0 && lane < count ? given[lane] : Word(common);
      }
    }
  }

  Words& name(const Statement& statement, Word unit) {
    names_[statement.subject].resize(program_.units());
    return names_[statement.subject][unit];
  }

  void define(const Statement& statement, const Units& units) {
    const Expression& expression = statement.operands[0];
    const Word group = expression.op >= Op::PlaneSum ? plane_size_ : sizes_[3];
    for (const Word unit : units) {
      if (expression.op < Op::AtomicAdd) {
        Words words = all_of(expression, unit, expression.width);
        if (expression.width == 1) words.fill(words[0]);  // It may be assigned to a vector.
        name(statement, unit) = words;
      } else if (expression.op < Op::CubeSum) {
        name(statement, unit)[0] = atomic(expression, unit);
      } else if (unit % group == 0) {
        collective(statement, unit, std::min(group, sizes_[3] - unit));
      }
    }
  }

  void store(const Expression& place, const Expression& stored, Word unit) {
    const Words words = all_of(stored, unit, place.width);
    std::array<Word*, 16> cells{};
    for (std::size_t i = 0; i < place.width; ++i) cells[i] = find(place, unit, i);
    for (std::size_t i = 0; i < place.width; ++i) {
      if (cells[i] != nullptr) *cells[i] = words[i];
    }
  }

  Units repeat(const Statement& loop, Units units) {
    __extension__ using Wide = __int128;
    std::vector<std::array<Word, 3>> bounds(program_.units());
    for (std::size_t i = 0; i < 3 && loop.kind == Kind::ForRange; ++i) {
      for (const Word unit : units) bounds[unit][i] = value(loop.operands[i], unit);
    }
    const auto goes_on = [&](Word unit, Word turn) {
      if (loop.kind == Kind::While)
        return turn < loop.subject && value(loop.operands[0], unit) != 0;
      const auto [begin, end, step] = bounds[unit];
      const Wide index = begin + Wide{turn} * step;
      name(loop, unit)[0] = static_cast<Word>(index);
      return (step > 0 && index < end) || (step < 0 && index > end);
    };
    Jumps jumps;
    for (Word turn = 0; !units.empty() && --steps_left > 0; ++turn) {
      Units staying;
      for (const Word unit : units) (goes_on(unit, turn) ? staying : jumps.broken).push_back(unit);
      units = run(loop.body, staying, jumps);
      move_units(jumps.continued, units);
    }
    return jumps.broken;
  }

  static void move_units(Units& from, Units& to) {
    to.insert(to.end(), from.begin(), from.end());
    from.clear();
  }

  /// Gives the units that reach its end.
  Units run(const Block& block, Units units, Jumps& jumps) {
    for (const Statement& statement : block) {
      switch (statement.kind) {
        case Kind::Let:
        case Kind::Declare:
        case Kind::Assign: define(statement, units); break;
        case Kind::Store:
          for (const Word unit : units) store(statement.operands[0], statement.operands[1], unit);
          break;
        case Kind::When: {
          Units yes, no;
          for (const Word unit : units) {
            (value(statement.operands[0], unit) != 0 ? yes : no).push_back(unit);
          }
          units = run(statement.body, yes, jumps);
          no = run(statement.otherwise, no, jumps);
          move_units(no, units);
          break;
        }
        case Kind::ForRange:
        case Kind::While: units = repeat(statement, units); break;
        case Kind::Fenced: units = run(statement.body, units, jumps); break;
        case Kind::Break: move_units(units, jumps.broken); break;
        case Kind::Continue: move_units(units, jumps.continued); break;
        case Kind::Leave: units.clear(); break;
      }
    }
    return units;
  }

  const Program& program_;
  Traits traits_;
  Word plane_size_;
  std::array<Word, 4> sizes_, counts_{};
  Word cube_ = 0;
  std::vector<std::vector<Words>> names_;  ///< By name and unit.
};

}  // namespace

std::optional<std::vector<Storage>> evaluate(const Program& program, const Traits& traits) {
  Evaluator evaluator{program, traits};
  for (std::uint64_t cube = 0; cube < program.cubes(); cube += program.cube_step) {
    evaluator.run_cube(static_cast<Word>(cube));
    if (evaluator.steps_left <= 0) return std::nullopt;
  }
  return std::move(evaluator.buffers);
}

}  // namespace cubedock::test::differential

// Traces a generated program, through the language's public functions.
#include "differential/launch.hpp"

#include <cubedock/lang.hpp>

#include <map>

namespace cubedock::test::differential {
namespace {

class Tracer {
 public:
  Tracer(const Program& program, std::span<const lang::Parameter> parameters) : program_(program) {
    auto next = parameters.begin();
    for (const Memory& memory : program.memories) {
      const std::vector<lang::Operand> shape{memory.shape.begin(), memory.shape.end()};
      memories_.push_back(memory.space == Space::Global   ? std::get<lang::Tensor<>>(*next++)
                          : memory.space == Space::Shared ? lang::shared(memory.dtype, shape)
                                                          : lang::local(memory.dtype, shape));
    }
    for (const Scalar& scalar : program.scalars) {
      scalars_.emplace_back(std::get<Traced>(*next++), scalar.dtype);
    }
  }

  void trace() {
    lang::when(lang::cube_pos() % program_.cube_step != 0, [] { lang::leave(); });
    trace(program_.body);
  }

 private:
  using Traced = lang::Value<>;
  using Kind = Statement::Kind;

  std::vector<lang::Operand> values(std::span<const Expression> expressions) {
    std::vector<lang::Operand> found;
    for (const Expression& expression : expressions) found.emplace_back(value(expression));
    return found;
  }

  lang::Element element(const Expression& load) {
    return memories_[load.subject].at(values(load.operands), load.width);
  }

  Traced atomic(const Expression& expression) {
    using namespace lang;
    constexpr std::array functions{atomic_add, atomic_min, atomic_max,     atomic_and,
                                   atomic_or,  atomic_xor, atomic_exchange};
    const auto x = values(std::span{expression.operands}.subspan(1));
    const Element place = element(expression.operands[0]);
    if (expression.op == Op::CompareExchange) return atomic_compare_exchange(place, x[0], x[1]);
    const int index = static_cast<int>(expression.op) - static_cast<int>(Op::AtomicAdd);
    return functions.at(index)(place, x[0]);
  }

  Traced value(const Expression& expression) {
    using namespace lang;
    const auto& [op, dtype, width, subject, operands, is_fixed] = expression;
    if (op == Op::Load) return Traced{Operand{element(expression)}};
    if (op >= Op::AtomicAdd && op <= Op::CompareExchange) return atomic(expression);
    const Axis axis = subject == 3 ? Axis{} : Axis{static_cast<int>(subject)};
    const std::vector<Operand> x = values(operands);
    switch (op) {
      case Op::Literal: return cast(number_of(dtype, subject), dtype);
      case Op::Name:
        return variables_.contains(subject) ? Traced{variables_.at(subject)} : names_.at(subject);
      case Op::Scalar: return scalars_[subject];
      case Op::UnitPos: return unit_pos(axis);
      case Op::CubePos: return cube_pos(axis);
      case Op::AbsolutePos: return absolute_pos(axis);
      case Op::CubeCount: return cube_count(axis);
      case Op::CubeSize: return cube_size(axis);
      case Op::PlaneSize: return plane_size();
      case Op::PlanePos: return plane_pos();
      case Op::LanePos: return lane_pos();
      case Op::Extent: return memories_[subject].shape(static_cast<int>(operands[0].subject));
      case Op::Join: return vector(x);
      case Op::Element: return Traced{x[0]}.element(subject);
      case Op::VectorSum: return cast(vector_sum(x[0]), lang::Value<>{x[0]}.dtype());
      case Op::Cast: return cast(x[0], dtype);
      case Op::BitCast:
        return bit_cast(select(x[0] == x[0], x[0], cast(0, operands[0].dtype)), dtype);
      case Op::Negate: return -x[0];
      case Op::Invert: return ~x[0];
      case Op::Not: return !x[0];
      case Op::Abs: return lang::abs(x[0]);
      case Op::Sqrt: return lang::sqrt(x[0]);
      case Op::Floor: return lang::floor(x[0]);
      case Op::Ceil: return lang::ceil(x[0]);
      case Op::Trunc: return lang::trunc(x[0]);
      case Op::Round: return lang::round(x[0]);
      case Op::IsNan: return lang::isnan(x[0]);
      case Op::IsInf: return lang::isinf(x[0]);
      case Op::IsFinite: return lang::isfinite(x[0]);
      case Op::CountOnes: return count_ones(x[0]);
      case Op::LeadingZeros: return leading_zeros(x[0]);
      case Op::Add: return x[0] + x[1];
      case Op::Subtract: return x[0] - x[1];
      case Op::Multiply: return x[0] * x[1];
      case Op::Divide: return x[0] / x[1];
      case Op::Modulo: return x[0] % x[1];
      case Op::FloorDivide: return floor_divide(x[0], x[1]);
      case Op::Remainder: return lang::remainder(x[0], x[1]);
      case Op::Minimum: return minimum(x[0], x[1]);
      case Op::Maximum: return maximum(x[0], x[1]);
      case Op::CopySign: return lang::copysign(x[0], x[1]);
      case Op::And: return x[0] & x[1];
      case Op::Or: return x[0] | x[1];
      case Op::Xor: return x[0] ^ x[1];
      case Op::Both: return x[0] && x[1];
      case Op::Either: return x[0] || x[1];
      case Op::ShiftLeft: return x[0] << x[1];
      case Op::ShiftRight: return x[0] >> x[1];
      case Op::Equal: return x[0] == x[1];
      case Op::NotEqual: return x[0] != x[1];
      case Op::Less: return x[0] < x[1];
      case Op::LessEqual: return x[0] <= x[1];
      case Op::Greater: return x[0] > x[1];
      case Op::GreaterEqual: return x[0] >= x[1];
      case Op::Select: return lang::select(x[0], x[1], x[2]);
      case Op::Fma: return lang::fma(x[0], x[1], x[2]);
      case Op::PackedDot: return packed_dot(x[0], x[1], x[2]);
      case Op::CubeSum: return cast(cube_sum(x[0]), lang::Value<>{x[0]}.dtype());
      case Op::CubeMin: return cube_min(x[0]);
      case Op::CubeMax: return cube_max(x[0]);
      case Op::PlaneSum: return cast(plane_sum(x[0]), lang::Value<>{x[0]}.dtype());
      case Op::PlaneMin: return plane_min(x[0]);
      case Op::PlaneMax: return plane_max(x[0]);
      case Op::PlaneAny: return plane_any(x[0]);
      case Op::PlaneAll: return plane_all(x[0]);
      case Op::Ballot: return plane_ballot(x[0]);
      default: return plane_shuffle(x[0], x[1]);
    }
  }

  void trace(const Statement& statement) {
    const Word subject = statement.subject;
    const auto operand = [&](std::size_t i) { return value(statement.operands[i]); };
    const auto body = [&] { trace(statement.body); };
    switch (statement.kind) {
      case Kind::Let: names_.emplace(subject, operand(0)); return;
      case Kind::Declare: variables_.emplace(subject, lang::Operand{operand(0)}); return;
      case Kind::Assign: variables_.at(subject) = operand(0); return;
      case Kind::Store: element(statement.operands[0]) = operand(1); return;
      case Kind::When:
        if (statement.otherwise.empty()) return lang::when(operand(0), body);
        return lang::when(operand(0), body, [&] { trace(statement.otherwise); });
      case Kind::ForRange: {
        const auto x = values(statement.operands);
        return lang::for_range(x[0], x[1], x[2], [&](const Traced& index) {
          names_.emplace(subject, index);
          body();
        });
      }
      case Kind::While: {
        lang::Variable<std::int32_t> turns = 0;
        return lang::loop_while([&] { return turns < subject && operand(0); }, [&] {
          turns += 1;
          body();
        });
      }
      case Kind::Fenced: {
        const auto fence = Scope(subject) == Scope::Cube ? lang::barrier : lang::plane_barrier;
        fence(lang::Where::current());
        body();
        return fence(lang::Where::current());
      }
      case Kind::Break: return lang::break_loop();
      case Kind::Continue: return lang::continue_loop();
      case Kind::Leave: return lang::leave();
    }
  }

  void trace(const Block& block) {
    for (const Statement& statement : block) trace(statement);
  }

  const Program& program_;
  std::vector<lang::Tensor<>> memories_;
  std::vector<Traced> scalars_;
  std::map<Word, Traced> names_;
  std::map<Word, lang::Variable<>> variables_;
};

}  // namespace

lang::Number number_of(DType dtype, Word word) {
  if (dtype == DType::Bool) return word != 0;
  return is_float(dtype) ? lang::Number{real_of(word)} : lang::Number{word};
}

lang::Definition definition_of(const Program& program) {
  const auto tensors = std::ranges::count(program.memories, Space::Global, &Memory::space);
  const auto function = [&program](std::span<const lang::Parameter> given) {
    Tracer{program, given}.trace();
  };
  return {.name = "generated",
          .parameters = std::vector<lang::ParameterType>(tensors + program.scalars.size()),
          .function = function};
}

}  // namespace cubedock::test::differential

#include "lang/trace/operands.hpp"

#include <algorithm>

namespace cubedock::lang {

using detail::Access;
using ir::Builder;

namespace {

/// A loop of known length is unrolled within both of these.
constexpr std::uint64_t max_unrolled_turns = 64, max_unrolled_instructions = 4000;
/// A small innermost loop that loads is given several turns at once, so that the loads overlap.
constexpr std::int64_t joined_turns = 4;
constexpr std::size_t max_joined_instructions = 300;

void jump(Op op, std::string_view name, Where where) {
  Trace& trace = Trace::current(where);
  if (trace.loops.empty()) trace.refuse("{} is not inside a loop of the language", name);
  trace.loops.back() = true;
  trace.code.emit({op});
}

void break_unless(Builder& code, Id condition) {
  code.emit({Op::If, Type::Void, {code.invert(condition)}});
  code.emit({Op::Break});
  code.emit({Op::EndIf});
}

/// Gives whether the body has a `break_loop` or `continue_loop` of its own.
bool trace_loop(Trace& trace, const Body& body) {
  trace.loops.push_back(false);
  trace.nest({Op::Loop}, body);
  trace.code.emit({Op::EndLoop});
  const bool jumps = trace.loops.back();
  trace.loops.pop_back();
  return jumps;
}

/// A loop over a range. Its bounds are I64.
class CountedLoop {
 public:
  CountedLoop(Trace& trace, Id begin, Id end, Id step)
      : trace_(trace), code_(trace.code), begin_(begin), end_(end), step_(step) {
    const ir::Range first = code_.range(begin), last = code_.range(end), by = code_.range(step);
    // Bounds that are further out may wrap, so the last step then stops at the end.
    may_wrap_ = !(last.is_within(-wide_limit, wide_limit) && by.is_within(-wide_limit, wide_limit));
    held_.zeros = may_wrap_ ? 0 : std::min(first.zeros, by.zeros);
    if (by.low >= 0) held_.low = first.low;
    if (by.high <= 0) held_.high = first.high;
    if (!may_wrap_) {
      held_.low = std::min(first.low, by.low >= 0 ? first.low : last.low + 1 + by.low);
      held_.high = std::max(first.high, by.high <= 0 ? first.high : last.high - 1 + by.high);
    }
    counter_ = code_.add_variable(held_.fits_32_bits() ? Type::I32 : Type::I64);
    set(begin);
  }

  void run(const std::function<void(Id)>& body) {
    const auto start = static_cast<Id>(code_.program.code.size());
    const bool jumps = trace_loop(trace_, [&] {
      const Id index = advance(1);
      body_ = static_cast<Id>(code_.program.code.size());
      body(index);
    });
    if (jumps || body_ >= code_.program.code.size()) return;

    const std::span made = std::span{code_.program.code}.subspan(start);
    const auto turns = count_turns();
    if (turns && *turns * made.size() <= max_unrolled_instructions) {
      const Builder::Excerpt loop = code_.cut(start);
      for (std::uint64_t turn = 0; turn < *turns; ++turn) repeat(loop, after(begin_, turn));
    } else if (gains_from_joining(made)) {
      const Builder::Excerpt loop = code_.cut(start);
      for (const std::int64_t count : {joined_turns, std::int64_t{1}}) {
        trace_loop(trace_, [&] {
          const Id index = advance(count);
          for (std::int64_t turn = 0; turn < count; ++turn) repeat(loop, after(index, turn));
        });
      }
    }
  }

 private:
  [[nodiscard]] Id as_held(Id index) { return held_.fits_32_bits() ? code_.narrow(index) : index; }
  void set(Id index) { code_.write(counter_, as_held(index)); }

  Id after(Id index, std::uint64_t turns) {
    return code_.apply(Op::Add, index,
                       code_.with(Op::Multiply, step_, static_cast<std::int64_t>(turns)));
  }

  /// Leaves the loop unless so many turns remain, and gives the first one's index.
  Id advance(std::int64_t turns) {
    const Id index =
        code_.convert(Op::Convert, Type::I64, code_.refine(code_.read(counter_), held_));
    const Id last = after(index, turns - 1);
    const Id zero = code_.integer(Type::I64, 0);
    const Id is_up = code_.apply(Op::Less, zero, step_);
    const Id goes_down =
        code_.apply(Op::And, code_.apply(Op::Less, step_, zero), code_.apply(Op::Less, end_, last));
    break_unless(code_, code_.select(is_up, code_.apply(Op::Less, last, end_), goes_down));

    Id next = after(index, turns);
    if (may_wrap_) {
      const Id has_wrapped = code_.apply(Op::Xor, is_up, code_.apply(Op::Less, index, next));
      next = code_.select(has_wrapped, end_, next);
    }
    set(next);
    return index;
  }

  [[nodiscard]] std::optional<std::uint64_t> count_turns() const {
    const auto begin = code_.known(begin_), end = code_.known(end_), step = code_.known(step_);
    if (!begin || !end || !step || may_wrap_) return std::nullopt;
    std::uint64_t turns = 0;
    for (std::int64_t i = *begin; *step > 0 ? i < *end : i > *end; i += *step) {
      if (++turns > max_unrolled_turns) return std::nullopt;
    }
    return turns;
  }

  /// A compiler of C does this itself, and a processor as it runs.
  [[nodiscard]] bool gains_from_joining(std::span<const ir::Instruction> made) const {
    const auto loads = [&](const ir::Instruction& instruction) {
      return instruction.op == Op::Load &&
             code_.program.memories[instruction.subject].space == ir::Space::Global;
    };
    const auto is_large = [](const ir::Instruction& instruction) {
      return instruction.op == Op::Loop || instruction.op >= Op::Return;
    };
    const std::string& target = trace_.target.target;
    return (target == "ptx" || target == "spirv") && !may_wrap_ && code_.known(step_) &&
           made.size() <= max_joined_instructions && std::ranges::any_of(made, loads) &&
           std::ranges::none_of(made.subspan(1), is_large);
  }

  /// Emits one turn of the loop as it was traced, with its index.
  void repeat(const Builder::Excerpt& loop, Id index) {
    std::vector<Id> renamed(loop.code.size());
    // The start of the traced loop has values that its body may use. Its control is left out.
    for (std::size_t at = 1; at + 1 < loop.code.size(); ++at) {
      ir::Instruction instruction = loop.code[at];
      const bool is_start = loop.first + at < body_;
      for (Id& operand : instruction.operands) {
        if (operand >= loop.first) operand = renamed[operand - loop.first];
      }
      code_.line = instruction.line;
      if (is_start && instruction.op == Op::Read) {
        renamed[at] = as_held(index);
      } else if (!is_start || is_pure(instruction.op)) {
        renamed[at] = code_.emit(instruction);
      }
      if (is_pure(instruction.op) || instruction.op == Op::Read) {
        code_.refine(renamed[at], loop.ranges[at]);
      }
    }
  }

  Trace& trace_;
  Builder& code_;
  Id begin_, end_, step_;
  bool may_wrap_ = false;
  ir::Range held_;  ///< Of the counter, after the last turn too.
  std::uint32_t counter_ = 0;
  Id body_ = 0;
};

}  // namespace

void when(const Operand& condition, const Body& then, const Body& otherwise) {
  const Id holds = scalar_of(condition, "a condition", Takes::Truths);
  Trace& trace = Trace::current();
  const auto known = trace.code.known(holds);
  const Body nothing = [] {};
  trace.nest({Op::If, Type::Void, {holds}}, then && known != 0 ? then : nothing);
  if (otherwise && known != 1) trace.nest({Op::Else}, otherwise);
  trace.code.emit({Op::EndIf});
}

void loop(const Body& body, Where where) { trace_loop(Trace::current(where), body); }

void loop_while(const std::function<Value<>()>& condition, const Body& body, Where where) {
  loop(
      [&] {
        break_unless(Trace::current().code, scalar_of(condition(), "a condition", Takes::Truths));
        body();
      },
      where);
}

void for_range(const Operand& begin, const Operand& end, const Operand& step,
               const std::function<void(const Value<>&)>& body) {
  const Id first = index_of(begin, "a range's bound"), last = index_of(end, "a range's bound");
  const Id by = index_of(step, "a range's step");
  Trace& trace = Access::trace(end);
  if (trace.code.known(by) == 0) trace.refuse("a range's step cannot be 0");
  const bool is_mixed =
      has_own_type(begin) && has_own_type(end) && resolve(begin).dtype != resolve(end).dtype;
  const DType dtype =
      is_mixed ? DType::I64 : resolve("a range", Takes::Integers, {begin, end})[0].dtype;
  CountedLoop{trace, first, last, by}.run(
      [&](Id index) { body(value_of(dtype, convert(trace.code, index, DType::I64, dtype))); });
}

void break_loop(Where where) { jump(Op::Break, "break", where); }

void continue_loop(Where where) { jump(Op::Continue, "continue", where); }

void leave(Where where) { Trace::current(where).code.emit({Op::Return}); }

}  // namespace cubedock::lang

#include "differential/shrink.hpp"

#include "differential/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::test::differential {
namespace {

bool mentions(const Expression& expression, Word name) {
  return (expression.op == Op::Name && expression.subject == name) ||
         std::ranges::any_of(expression.operands,
                             [name](const Expression& part) { return mentions(part, name); });
}

bool mentions(const Block& block, Word name) {
  return std::ranges::any_of(block, [name](const Statement& statement) {
    const auto is_in = [name](const Expression& part) { return mentions(part, name); };
    return (statement.kind == Statement::Kind::Assign && statement.subject == name) ||
           std::ranges::any_of(statement.operands, is_in) || mentions(statement.body, name) ||
           mentions(statement.otherwise, name);
  });
}

struct Shrinker {
  /// Keeps the change if the program still fails.
  template <class Part>
  bool attempt(Part& part, Part simpler) {
    std::swap(part, simpler);
    if (fails()) return has_changed = true;
    std::swap(part, simpler);
    return false;
  }

  void shrink(Expression& expression) {
    if (!expression.is_fixed && expression.op != Op::Literal) {
      for (const Word whole : {0, 1}) {
        const Word word = convert(DType::I64, expression.dtype, whole);
        if (expression.width == 1 &&
            attempt(expression, {Op::Literal, expression.dtype, 1, word})) {
          return;
        }
      }
      for (std::size_t i = 0; i < expression.operands.size(); ++i) {
        const Expression& part = expression.operands[i];
        const bool fits = part.dtype == expression.dtype && part.width == expression.width;
        if (fits && !part.is_fixed && attempt(expression, part)) return shrink(expression);
      }
    }
    for (Expression& operand : expression.operands) shrink(operand);
  }

  /// Tries the block without a statement, and with a condition's branch in its place.
  bool remove(Block& block, std::size_t at) {
    const Statement statement = block[at];
    const bool declares = statement.kind <= Statement::Kind::Declare;
    if (statement.is_fixed || (declares && mentions(block, statement.subject))) return false;
    const auto replace = [&](const Block& inserted) {
      Block simpler = block;
      const auto gap = simpler.erase(simpler.begin() + static_cast<std::ptrdiff_t>(at));
      simpler.insert(gap, inserted.begin(), inserted.end());
      return attempt(block, std::move(simpler));
    };
    return replace({}) || (statement.kind == Statement::Kind::When &&
                           (replace(statement.body) || replace(statement.otherwise)));
  }

  void shrink(Block& block, bool with_expressions) {
    for (std::size_t at = block.size(); at-- > 0;) {
      if (remove(block, at)) continue;
      shrink(block[at].otherwise, with_expressions);
      shrink(block[at].body, with_expressions);
      if (!with_expressions) continue;
      for (Expression& operand : block[at].operands) shrink(operand);
    }
  }

  const std::function<bool()>& fails;
  bool has_changed = true;
};

}  // namespace

void shrink(Program& program, const std::function<bool()>& fails) {
  Shrinker shrinker{fails};
  shrinker.shrink(program.body, false);
  do {
    shrinker.has_changed = false;
    shrinker.shrink(program.body, true);
  } while (shrinker.has_changed);
}

}  // namespace cubedock::test::differential

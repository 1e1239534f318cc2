#include "differential/program.hpp"

#include <fmt/ranges.h>

namespace cubedock::test::differential {
namespace {

constexpr std::array op_names{"literal",
                              "name",
                              "scalar",
                              "unit_pos",
                              "cube_pos",
                              "absolute_pos",
                              "cube_count",
                              "cube_size",
                              "plane_size",
                              "plane_pos",
                              "lane_pos",
                              "extent",
                              "load",
                              "vector",
                              "element",
                              "vector_sum",
                              "cast",
                              "bit_cast",
                              "-",
                              "~",
                              "!",
                              "abs",
                              "sqrt",
                              "floor",
                              "ceil",
                              "trunc",
                              "round",
                              "isnan",
                              "isinf",
                              "isfinite",
                              "count_ones",
                              "leading_zeros",
                              "+",
                              "-",
                              "*",
                              "/",
                              "%",
                              "floor_divide",
                              "remainder",
                              "minimum",
                              "maximum",
                              "copysign",
                              "&",
                              "|",
                              "^",
                              "&&",
                              "||",
                              "<<",
                              ">>",
                              "==",
                              "!=",
                              "<",
                              "<=",
                              ">",
                              ">=",
                              "select",
                              "fma",
                              "packed_dot",
                              "atomic_add",
                              "atomic_min",
                              "atomic_max",
                              "atomic_and",
                              "atomic_or",
                              "atomic_xor",
                              "atomic_exchange",
                              "atomic_compare_exchange",
                              "cube_sum",
                              "cube_min",
                              "cube_max",
                              "plane_sum",
                              "plane_min",
                              "plane_max",
                              "plane_any",
                              "plane_all",
                              "plane_ballot",
                              "plane_shuffle"};
static_assert(op_names.size() == static_cast<std::size_t>(Op::Shuffle) + 1);

std::string text_of(const Expression& expression);

std::vector<std::string> texts_of(const std::vector<Expression>& expressions) {
  std::vector<std::string> texts;
  texts.reserve(expressions.size());
  for (const Expression& expression : expressions) texts.push_back(text_of(expression));
  return texts;
}

std::string text_of(const Expression& expression) {
  const auto& [op, dtype, width, subject, operands, is_fixed] = expression;
  const std::string_view name = op_names.at(static_cast<std::size_t>(op));
  const std::vector<std::string> parts = texts_of(operands);
  const std::string list = fmt::format("{}", fmt::join(parts, ", "));
  switch (op) {
    case Op::Literal: return to_text(dtype, subject);
    case Op::Name: return fmt::format("v{}", subject);
    case Op::Scalar: return fmt::format("s{}", subject);
    case Op::Extent: return fmt::format("m{}.shape({})", subject, operands[0].subject);
    case Op::Element: return fmt::format("{}.element({})", list, subject);
    case Op::Cast:
    case Op::BitCast: return fmt::format("{}<{}>({})", name, to_string(dtype), list);
    case Op::Load:
      return width == 1 ? fmt::format("m{}({})", subject, list)
                        : fmt::format("m{}.vector({}, {})", subject, width, list);
    default: break;
  }
  if (op <= Op::CubeSize && subject != 3) return fmt::format("{}({})", name, subject);
  if (name.size() <= 2 && parts.size() == 2) {
    return fmt::format("({} {} {})", parts[0], name, parts[1]);
  }
  return fmt::format("{}({})", name, list);
}

std::string text_of(const Block& block, std::size_t depth) {
  // In the order of the kinds. The arguments are the subject and the operands.
  constexpr std::array forms{"v{0} = {1}",
                             "variable v{0} = {1}",
                             "v{0} <- {1}",
                             "store({1})",
                             "when {1}",
                             "for v{0} in range({1})",
                             "up to {0} times while {1}",
                             "between barriers of scope {0}",
                             "break",
                             "continue",
                             "leave"};
  const std::string indent(2 * depth, ' ');
  std::string text;
  for (const Statement& statement : block) {
    const std::vector<std::string> parts = texts_of(statement.operands);
    text += indent + fmt::format(fmt::runtime(forms.at(static_cast<std::size_t>(statement.kind))),
                                 statement.subject, fmt::join(parts, ", "));
    text += '\n' + text_of(statement.body, depth + 1);
    if (!statement.otherwise.empty()) {
      text += indent + "otherwise\n" + text_of(statement.otherwise, depth + 1);
    }
  }
  return text;
}

}  // namespace

std::string to_text(DType dtype, Word word) {
  if (dtype == DType::Bool) return word != 0 ? "true" : "false";
  const std::string number = is_float(dtype) ? fmt::to_string(real_of(word)) : fmt::to_string(word);
  return dtype == DType::I64 ? number : fmt::format("{}_{}", number, to_string(dtype));
}

std::string to_text(const Program& program) {
  const std::string body = text_of(program.body, 0);
  const auto [x, y, z] = program.cube_size;
  std::string text = fmt::format("{} cubes, one in {} at work, of {} x {} x {} units\n",
                                 fmt::join(program.cube_count, " x "), program.cube_step, x, y, z);
  for (std::size_t i = 0; i < program.memories.size(); ++i) {
    const Memory& memory = program.memories[i];
    text += fmt::format("m{}: {} {} {}, strides {}, from element {} of buffer {}\n", i,
                        std::array{"global", "shared", "local"}.at(static_cast<int>(memory.space)),
                        to_string(memory.dtype), memory.shape, memory.strides, memory.offset,
                        memory.buffer);
  }
  for (std::size_t i = 0; i < program.scalars.size(); ++i) {
    const auto [dtype, word, is_typed] = program.scalars[i];
    text += fmt::format("s{}: {}{}\n", i, to_text(dtype, word), is_typed ? "" : ", passed untyped");
  }
  return text + body;
}

}  // namespace cubedock::test::differential

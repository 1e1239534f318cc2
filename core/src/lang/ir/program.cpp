#include "lang/ir/program.hpp"

#include "support/fail.hpp"

#include <fmt/ranges.h>

#include <array>
#include <iterator>

namespace cubedock::lang::ir {
namespace {

constexpr std::array type_names{"", "bool", "i32", "i64", "f32", "f64"};

// clang-format off
constexpr std::array op_names{
    "constant", "parameter", "unit_pos", "cube_pos",
    "add", "subtract", "multiply", "divide", "minimum", "maximum",
    "multiply_high", "divide_unsigned", "and", "or", "xor",
    "shift_left", "shift_right", "shift_right_unsigned",
    "count_ones", "leading_zeros", "packed_dot",
    "negate", "absolute", "multiply_add", "square_root", "floor", "ceiling", "truncate", "round",
    "exp2",
    "equal", "not_equal", "less", "less_equal", "less_unsigned", "select",
    "convert", "convert_unsigned", "reinterpret", "from_half", "to_half",
    "load", "part", "store", "atomic", "read", "write",
    "if", "else", "end_if", "loop", "end_loop", "break", "continue", "return",
    "barrier", "plane_barrier", "shuffle", "ballot", "agreed",
    "tile_fill", "tile_load", "tile_store", "tile_multiply"};
// clang-format on
static_assert(op_names.size() == static_cast<std::size_t>(Op::TileMultiply) + 1);

}  // namespace

void refuse(const Line& line, const std::string& message) {
  cubedock::detail::reject("{}:{}: {}", line.file, line.number, message);
}

std::string to_text(const Program& program) {
  std::string text;
  const auto out = std::back_inserter(text);
  std::size_t depth = 0;
  for (Id id = 0; id < program.code.size(); ++id) {
    const auto& [op, type, operands, subject, size, bits, line] = program.code[id];
    if (op == Op::Else || op == Op::EndIf || op == Op::EndLoop) --depth;
    fmt::format_to(out, "{:4} {:4} {:{}}{} {}", id, type_names.at(static_cast<std::size_t>(type)),
                   "", 2 * depth, op_names.at(static_cast<std::size_t>(op)),
                   fmt::join(operands, ", "));
    if (subject != 0) fmt::format_to(out, " of {}", subject);
    if (size != 0) fmt::format_to(out, " size {}", size);
    if (bits != 0 || op == Op::Constant) fmt::format_to(out, " bits {:#x}", bits);
    text += '\n';
    if (op == Op::If || op == Op::Else || op == Op::Loop) ++depth;
  }
  return text;
}

}  // namespace cubedock::lang::ir

#include "lang/ptx/writer.hpp"

#include <fmt/ranges.h>

namespace cubedock::lang::ptx {

using ir::Id;
using ir::Op;
using ir::Type;

void write_access(Writer& out, Id id) {
  const auto& [op, type, operands, subject, size, bits, line] = out.program.code[id];
  const Type moved = op == Op::Store ? out.program.type_of(operands[2]) : type;
  const std::uint32_t count = std::max(size / size_of(moved), 1U);
  std::vector<std::string> values;
  for (std::uint32_t i = 0; i < count; ++i) {
    values.push_back(op == Op::Store ? out.in_register(operands[2 + i]) : out[id + i]);
  }

  const ir::Instruction& condition = out.program.code[operands[0]];
  std::string guard;
  if (condition.op != Op::Constant || condition.bits == 0) {
    guard = fmt::format("@{} ", out[operands[0]]);
    for (std::uint32_t i = 0; op != Op::Store && i < count; ++i) {
      out.put("mov.{} {}, 0", suffix(moved, As::Bits), values[i]);
    }
  }
  const std::string address = out.address(subject, operands[1]);
  const std::string element = size < 4 ? fmt::format("u{}", 8 * size) : suffix(moved, As::Bits);
  const std::string kind = count > 1 ? fmt::format("v{}.{}", count, element) : element;
  const std::string list = count > 1 ? fmt::format("{{{}}}", fmt::join(values, ", ")) : values[0];
  const char* caching = bits == 1 ? ".cs" : "";
  if (op == Op::Store) {
    return out.put("{}st.{}{}.{} [{}], {}", guard, out.space(subject), caching, kind, address,
                   list);
  }
  if (op == Op::Load) {
    const ir::Memory& memory = out.program.memories[subject];
    // The kernel ahead may write it after this one has started, and a load of what counts as
    // constant may be moved before the wait for that.
    const bool is_constant = memory.is_alone && !memory.is_written && !out.starts_early();
    return out.put("{}ld.{}{}{}.{} {}, [{}]", guard, out.space(subject), caching,
                   is_constant ? ".nc" : "", kind, list, address);
  }

  constexpr std::array<std::pair<const char*, As>, 10> atomics{{{"add", As::Unsigned},
                                                                {"min", As::Signed},
                                                                {"max", As::Signed},
                                                                {"min", As::Unsigned},
                                                                {"max", As::Unsigned},
                                                                {"and", As::Bits},
                                                                {"or", As::Bits},
                                                                {"xor", As::Bits},
                                                                {"exch", As::Bits},
                                                                {"cas", As::Bits}}};
  const auto [name, as] = atomics.at(bits);
  out.put("{}atom.{}.{}.{} {}, [{}], {}{}", guard, out.space(subject), name, suffix(type, as), list,
          address, operands.size() == 4 ? out[operands[3]] + ", " : "", out[operands[2]]);
}

}  // namespace cubedock::lang::ptx

// Values as C expressions. Integers are held unsigned, so that they wrap.
#pragma once

#include "lang/ir/program.hpp"

#include <string>
#include <string_view>

namespace cubedock::lang::c {

[[nodiscard]] std::string_view name_of(ir::Type type);
[[nodiscard]] std::string_view signed_name_of(ir::Type type);

/// A literal, or the constant that holds the value.
[[nodiscard]] std::string operand(const ir::Program& program, ir::Id value);

/// Between a value of the type and the integer that has its bits.
[[nodiscard]] std::string as_word(ir::Type type, const std::string& value);
[[nodiscard]] std::string from_word(ir::Type type, const std::string& word);

/// Of an instruction that has a value and names no memory. It is defined for any operands.
[[nodiscard]] std::string expression(const ir::Program& program,
                                     const ir::Instruction& instruction);

}  // namespace cubedock::lang::c

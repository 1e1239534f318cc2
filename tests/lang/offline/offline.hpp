// Code for devices that are not here, and the tools that check it.
#pragma once

#include "differential/program.hpp"
#include "lang/translate.hpp"

#include <string>

namespace cubedock::test::differential {

/// Any launch that has these arguments and this cube size would get it.
[[nodiscard]] std::string code_for(const KernelTarget& target, const lang::Definition& definition,
                                   CubeSize cube_size, std::span<const lang::Given> arguments,
                                   const std::array<std::uint64_t, 3>& cube_count = {9, 9, 9});
[[nodiscard]] std::string code_for(const KernelTarget& target, const Program& program);

/// CUBEDOCK_TEST_PROGRAMS, if that is set.
[[nodiscard]] std::uint64_t program_count(std::uint64_t usual);

/// Whether a shell command succeeds with this as its standard input.
[[nodiscard]] bool accepts(const std::string& command, const std::string& input);

}  // namespace cubedock::test::differential

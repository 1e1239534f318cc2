// Gives each virtual register a real one, or a place in memory, for its whole life.
#pragma once

#include "lang/x86/code.hpp"

#include <unordered_map>

namespace cubedock::lang::x86 {

struct RegisterFile {
  std::array<std::vector<int>, 3> available;  ///< For each bank.
  std::uint32_t vector_size = 0;
};

/// In bytes. A frame for each plane follows the first part of the workspace.
struct Layout {
  std::uint64_t workspace = 0, frame = 0;
};

struct Home {
  int number = -1;  ///< Of the real register, if it has one.
  /// Where it is otherwise, or during a Yield: in the frame if it differs between planes, and
  /// otherwise in the workspace. A constant has no such place.
  std::int32_t offset = 0;
};

struct Allocation {
  std::vector<Home> homes;
  /// What each Yield, by its position, must save.
  std::unordered_map<std::size_t, std::vector<Reg>> saved;
  Layout layout;  ///< With the places added.
};

/// It also removes the steps and copies that are not needed.
[[nodiscard]] Allocation allocate(Code& code, const RegisterFile& file, Layout layout);

}  // namespace cubedock::lang::x86

// When each virtual register is in use.
#pragma once

#include "lang/x86/code.hpp"

namespace cubedock::lang::x86 {

/// From the position of one step to that of another. It covers all of a loop that it reaches into.
struct Lifetime {
  std::size_t start = SIZE_MAX, end = 0;
  double weight = 0;  ///< What it would cost to keep in memory.

  [[nodiscard]] bool exists() const { return start != SIZE_MAX; }
};

/// Scalar constants and the two pointers have none.
[[nodiscard]] std::vector<Lifetime> find_lifetimes(Code& code);

/// Afterwards, each pure step has a use, and few copies remain that a shared register could save.
void remove_needless_steps(Code& code);

}  // namespace cubedock::lang::x86

#pragma once

#include "differential/program.hpp"

#include <functional>

namespace cubedock::test::differential {

/// Takes out what it can while `fails` stays true of the program, which keeps its one answer.
void shrink(Program& program, const std::function<bool()>& fails);

}  // namespace cubedock::test::differential

// What is done to a traced program before a target gets it.
#pragma once

#include "lang/ir/builder.hpp"

#include <functional>
#include <optional>

namespace cubedock::lang::ir {

/// Afterwards, each instruction leads to a write of global or shared memory or to a barrier, each
/// memory, parameter, variable and tile is used, and they are in the order that `Program` states.
void remove_unused(Program& program);

/// Afterwards, no local memory has only constant indices. Such elements are variables.
void promote_local_arrays(Program& program);

/// Afterwards, no product of floats has a sum or difference as its only use.
void fuse_products(Program& program);

/// Afterwards, neighbouring global loads that depend on nothing between them stand together, and so
/// are in flight at once.
void gather_loads(Program& program);

/// Afterwards, a compiler cannot recognise the arithmetic that some get wrong.
void hide_patterns(Program& program);

/// Afterwards, the arguments take at most `limit` bytes. The other scalars are read from one more
/// global memory, 8 bytes apart. Gives those, in that order.
[[nodiscard]] std::vector<Parameter> limit_arguments(Program& program, std::uint64_t limit);

/// Builds the program anew. `replace` gets each instruction's position, and the instruction with
/// its new operands. It may emit something else in its place, and give that value.
void rewrite(Program& program,
             const std::function<std::optional<Id>(Builder&, Id, const Instruction&)>& replace);

}  // namespace cubedock::lang::ir

// From the IR to a device's code.
#pragma once

#include "lang/ir/program.hpp"

#include <cubedock/vocabulary.hpp>

#include <string>

namespace cubedock::lang {

/// Its one kernel has the program's name.
struct Generated {
  std::string content;
  std::uint64_t shared_memory_size = 0;  ///< For the launch, beyond what the code declares.
};

/// Throws `ErrorCode::Unsupported` for a target that is none of these.
[[nodiscard]] Generated generate(const ir::Program& program, const KernelTarget& target);

[[nodiscard]] Generated generate_c(const ir::Program& program, const KernelTarget& target);
[[nodiscard]] Generated generate_ptx(const ir::Program& program, const KernelTarget& target);
[[nodiscard]] Generated generate_spirv(const ir::Program& program, const KernelTarget& target);
[[nodiscard]] Generated generate_x86(const ir::Program& program, const KernelTarget& target);

}  // namespace cubedock::lang

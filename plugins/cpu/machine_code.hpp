// Modules of the machine code that the kernel language makes.
#pragma once

#include <cubedock/sdk/modules.hpp>

namespace cubedock::cpu {

/// It names none where the vectors are too narrow, or the processor is of another kind.
KernelTarget kernel_target_for(std::uint64_t vector_bits);

std::unique_ptr<sdk::Module> load_machine_code(std::string_view content,
                                               const KernelTarget& target);

}  // namespace cubedock::cpu

// The variants of the kernel `portable`.
#pragma once

#include "operation/portable.hpp"
#include "operations/matmul/extension.hpp"

namespace cubedock::operations::matmul {

[[nodiscard]] KernelInfo portable_kernel();

/// `form` is the same problem as a plugin would get it.
[[nodiscard]] std::vector<PortableVariant> list_portable_variants(const Driver& driver,
                                                                  const Problem& problem,
                                                                  const PluginProblem& form);

}  // namespace cubedock::operations::matmul

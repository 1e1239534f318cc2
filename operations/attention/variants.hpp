// The ways in which the kernels can run a problem, and how long each should take.
#pragma once

#include "operation/portable.hpp"
#include "operations/attention/problem.hpp"

namespace cubedock::operations::attention {

[[nodiscard]] std::vector<KernelInfo> list_kernels();

[[nodiscard]] std::vector<detail::PortableVariant> list_variants(const Attending& problem,
                                                                 const detail::Driver& driver);

}  // namespace cubedock::operations::attention

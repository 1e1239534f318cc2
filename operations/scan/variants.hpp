// The tilings that suit a problem, with their estimates.
#pragma once

#include "operations/scan/kernel.hpp"

namespace cubedock::operations::scan {

[[nodiscard]] std::vector<KernelInfo> kernel_infos();

[[nodiscard]] std::vector<detail::PortableVariant> variants_for(const detail::Problem& problem,
                                                                Types types,
                                                                const detail::Driver& driver);

}  // namespace cubedock::operations::scan

// The variants of `index_add`.
#pragma once

#include "operation/step_list.hpp"
#include "operations/index/index.hpp"

namespace cubedock::operations::index {

/// The operands are as the call has them. `before` has the steps that fill the table.
[[nodiscard]] std::vector<detail::PortableVariant> adding_variants(const detail::View& table,
                                                                   const detail::View& source,
                                                                   const detail::View& indices,
                                                                   std::size_t axis,
                                                                   detail::StepList before);

}  // namespace cubedock::operations::index

// A tiling as the parameters that users see.
#pragma once

#include "matmul/design.hpp"

#include <initializer_list>
#include <string_view>

namespace cubedock::vulkan {

/// The descriptions of a kernel's own parameters, and of those that all have: the tile's sides and
/// split_k.
Parameters describe_parameters(std::initializer_list<std::string_view> own);

Tiling overridden(Tiling tiling, const Parameters& values);
/// Gives only those that are `listed`.
Parameters to_parameters(const Tiling& tiling, const Parameters& listed);

}  // namespace cubedock::vulkan

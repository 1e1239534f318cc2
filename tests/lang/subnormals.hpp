#pragma once

#include "rig.hpp"

#include <limits>

namespace cubedock::test {

/// Only Vulkan lets a device's arithmetic take them for zero. NVIDIA's does so in `fma`, and not in
/// a sum.
template <class T>
[[nodiscard]] bool keeps_subnormals(const Rig& rig) {
  if (!rig.stream.device().id().starts_with("vulkan")) return true;
  constexpr T least = std::numeric_limits<T>::denorm_min();
  const auto compute = [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    out(0) = lang::fma(x(0) + x(1), x(2), x(0));
  };
  return rig.run<T>(1, {}, compute, rig.put<T>({least, least, 3}))[0] == 7 * least;
}

}  // namespace cubedock::test

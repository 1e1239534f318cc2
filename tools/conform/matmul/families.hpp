// The problems on which every kernel variant is forced.
#pragma once

#include "matmul/problem.hpp"

#include <cubedock/vocabulary.hpp>

#include <array>
#include <string_view>
#include <vector>

namespace cubedock::conform {

/// Problems that reach one kind of path in a kernel.
struct Family {
  std::string_view name;
  std::vector<Problem> (*problems)(DType dtype, const DeviceInfo& device);
};

extern const std::array<Family, 9> families;

}  // namespace cubedock::conform

// The data that both sides multiply.
#pragma once

#include "peers/peer.hpp"

#include <cubedock/tensor.hpp>

#include <vector>

namespace cubedock::tool {

/// Seeded random values. The inputs repeat them, so gigabytes cost one small upload; their count is
/// prime, so no two rows of an operand of any usual size are alike.
struct Pattern {
  explicit Pattern(DType type);

  DType dtype;
  std::vector<std::byte> bytes;
  std::vector<double> values;
};

/// With enough operand sets that their inputs exceed the device's cache several times.
[[nodiscard]] Workload make_workload(const Problem& problem, const Pattern& pattern,
                                     const DeviceInfo& device);

struct OperandLayouts {
  TensorLayout a, b, d;
};

/// The operands as matmul takes them: [batch, m, k], [batch, k, n] and [batch, m, n].
[[nodiscard]] OperandLayouts layouts_of(const Problem& problem, const OperandSet& set = {});

}  // namespace cubedock::tool

// The data that both sides multiply.
#pragma once

#include "peers/peer.hpp"

#include <cubedock/matmul.hpp>

#include <vector>

namespace cubedock::tool {

/// From matmul's facts, which are complete.
[[nodiscard]] Problem problem_of(const Facts& facts);
[[nodiscard]] MatmulLayout layout_of(const Problem& problem);
[[nodiscard]] MatmulOptions options_for(const Problem& problem, const KernelRequest& request = {});

/// The values that a side's inputs repeat, so that gigabytes cost one small upload.
struct Pattern {
  /// Rounds `numbers` to the type.
  Pattern(DType type, std::vector<double> numbers);

  /// Seeded. Its length is prime, so that no two rows of an operand of a usual size are alike.
  [[nodiscard]] static Pattern random(DType dtype);

  DType dtype;
  std::vector<double> values;
  std::vector<std::byte> bytes;
};

/// With enough operand sets that their inputs exceed the device's cache several times. All
/// share one D, so that no side can run two products at once.
[[nodiscard]] Workload make_workload(const Problem& problem, const Pattern& pattern,
                                     const DeviceInfo& device);

struct OperandLayouts {
  TensorLayout a, b, d;
};

/// The operands as matmul takes them: [batch, m, k], [batch, k, n] and [batch, m, n].
[[nodiscard]] OperandLayouts layouts_of(const Problem& problem, const OperandSet& set = {});

}  // namespace cubedock::tool

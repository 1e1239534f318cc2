#pragma once

#include "bench/workload.hpp"

#include <cubedock/config.hpp>
#include <cubedock/device.hpp>
#include <cubedock/layout_policy.hpp>

#include <utility>

namespace cubedock::tool {

/// The operands as a program under the device's config would allocate them.
[[nodiscard]] inline OperandLayouts program_layouts(const Problem& problem, const Device& device) {
  OperandLayouts layouts = layouts_of(problem);
  const MemoryConfig memory = device.config().memory.value_or(MemoryConfig{});
  if (memory.layout != MemoryLayout::Pitched) return layouts;

  const auto pad = [&](TensorLayout& layout, bool is_transposed) {
    Shape stored = layout.shape;
    if (is_transposed) std::swap(stored[1], stored[2]);
    layout.strides =
        PitchedMemoryLayoutPolicy{device.info().alignment, memory.pitch_alignment}.strides(
            {layout.dtype, stored});
    if (is_transposed) std::swap(layout.strides[1], layout.strides[2]);
  };
  pad(layouts.a, problem.transpose_a);
  pad(layouts.b, problem.transpose_b);
  pad(layouts.d, false);
  return layouts;
}

}  // namespace cubedock::tool

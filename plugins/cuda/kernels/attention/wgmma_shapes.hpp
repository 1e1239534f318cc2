// The shapes of the wgmma kernel of attention, and its arguments. Both sides compile this file.
#pragma once

#include "kernels/attention/arguments.hpp"
#include "kernels/hopper/arguments.hpp"
#include "kernels/hopper/cache_policy.hpp"

/// X(the size that heads are padded to, the keys of a step, the most warpgroups that multiply)
#define CUBEDOCK_ATTENTION_WGMMA_SHAPES(X) \
  X(64, 128, 3) X(96, 128, 2) X(128, 128, 2) X(128, 160, 2) X(256, 80, 2)

namespace cubedock::gpu::attention {

/// Shared memory holds a ledger, the tiles of queries, and then the stages. All of those lie in
/// panels of swizzled lines. A stage has a step's keys, and then a step's values.
struct WgmmaShape {
  int size, keys, groups;

  static constexpr unsigned ledger_size = 1024;
  static constexpr unsigned max_stages = 6;

  [[nodiscard]] constexpr unsigned panels() const {
    return (size + hopper::panel_side - 1) / hopper::panel_side;
  }
  [[nodiscard]] constexpr unsigned query_panel_size() const {
    return groups * hopper::group_rows * hopper::line_size;
  }
  [[nodiscard]] constexpr unsigned step_panel_size() const { return keys * hopper::line_size; }
  [[nodiscard]] constexpr unsigned queries_size() const { return panels() * query_panel_size(); }
  [[nodiscard]] constexpr unsigned step_size() const { return panels() * step_panel_size(); }
};

struct WgmmaArguments : Arguments {
  /// q's axes are column, head, query and sequence, and the others' column, key, head and page.
  CUtensorMap q_map, k_map, v_map;
  unsigned box_keys = 0;  ///< It divides a step and a page.
  unsigned groups = 1;
  unsigned query_stages = 1;  ///< 1 or 2
  std::uint64_t cache_policy = 0;
  /// Hands out the jobs after each cube's first. It is 0 before and after. Without it, the
  /// cubes take turns.
  std::uint32_t* counter = nullptr;
};

}  // namespace cubedock::gpu::attention

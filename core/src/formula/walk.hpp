// In a kernel: which elements a unit takes, and how the units of a row merge what they found.
#pragma once

#include "formula/reducers.hpp"
#include "formula/tiling.hpp"

#include <cubedock/lang/tensor.hpp>

#include <functional>
#include <vector>

namespace cubedock::formula {

/// All that the code of a walk depends on. The sizes are given at the launch.
struct WalkPlan {
  Tiling tiling;  ///< Its `parts` tell only whether there are several.
  AxisRange kept, along;
  bool is_across = false;
  bool is_ragged = false;  ///< A vector may lie across the end of the last axis.
  /// A row's vectors start where the pacer's addresses are aligned, and so before its first
  /// element.
  bool is_shifted = false;
  bool has_whole_blocks = false;  ///< Every cube has all its rows.
  /// Where a cube's only turn is a whole row: so many of a unit's vectors end inside it.
  std::uint32_t sure_count = 0;
  bool alternates = false;     ///< Every other pass starts with what the last left in the cache.
  bool keeps_in_step = false;  ///< A barrier ends each turn, so a processor reads along the memory.

  /// Whether a unit's elements are the same throughout the kernel.
  [[nodiscard]] bool has_one_turn() const {
    return tiling.strategy == Strategy::Tiled || (tiling.is_held() && tiling.parts == 1);
  }

  /// The axis of the launch along which a row's parts lie. Neighbours in memory lie along x.
  [[nodiscard]] int part_axis() const { return is_across || tiling.parts == 1 ? 1 : 0; }
};

[[nodiscard]] WalkPlan plan_walk(const Space& space, const Tiling& tiling,
                                 const DeviceInfo& device);

/// Tensors of which only the layouts are used.
struct WalkShapes {
  lang::Tensor<> whole;
  lang::Tensor<> rows;   ///< The slots of the kept axes. For tiles, the last counts those.
  lang::Tensor<> slots;  ///< The slots along a row.
  lang::Index turns;     ///< Of one part.
  std::vector<lang::Index> pacer_strides;  ///< For each axis, if the plan is shifted.
};

/// For each axis of the space. Past the end, one of them is out of bounds.
using Position = std::vector<lang::Index>;

class Walk {
 public:
  /// `launch` counts those of one call.
  Walk(const WalkPlan& plan, WalkShapes shapes, std::size_t launch);

  /// The unit's row, at its first element.
  [[nodiscard]] Position row_start() const;
  /// So many elements of that row's first vector lie before the row.
  [[nodiscard]] lang::Index shift_of(const Position& row_position) const;
  /// Where the unit's vectors lie, if the plan has one turn.
  [[nodiscard]] std::vector<Position> only_turn() const {
    return positions(part, plan_.is_shifted ? 1 : 0, plan_.sure_count);
  }
  /// The same for each turn of the cube's part. `body` is traced for whole turns, and for others.
  void for_each_turn(std::size_t pass,
                     const std::function<void(std::vector<Position>)>& body) const;
  /// The elements of the unit's row among the values at a position.
  void add_items(std::vector<Item>& items, const Position& position,
                 const lang::Value<>& value) const;

  /// Gives every unit of a group the state of all of them.
  [[nodiscard]] State merge_group(const Accumulation& accumulation, State state) const;

  [[nodiscard]] lang::Index row_length() const;

  lang::Index lane;      ///< The unit's position in its group.
  lang::Index in_block;  ///< That of its row in the cube.
  lang::Index row;       ///< Among all the rows, or vectors of them.
  lang::Index part;

 private:
  [[nodiscard]] lang::Index extent(std::size_t axis) const {
    return shapes_.whole.shape(static_cast<int>(axis));
  }
  void assume_inside(const Position& position, AxisRange axes) const;
  /// The vectors from `first_sure` up to `sure_end` are known to lie inside the row.
  [[nodiscard]] std::vector<Position> positions(const lang::Index& turn,
                                                std::uint32_t first_sure = 0,
                                                std::uint32_t sure_end = 0) const;
  [[nodiscard]] State merge_lanes(const Accumulation& accumulation, State state,
                                  std::uint32_t count) const;

  const WalkPlan& plan_;
  WalkShapes shapes_;
  Position row_index_;
};

}  // namespace cubedock::formula

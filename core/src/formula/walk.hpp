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

  /// The axis of the launch along which a row's parts lie. Neighbours in memory lie along x.
  [[nodiscard]] int part_axis() const { return is_across || tiling.parts == 1 ? 1 : 0; }
};

/// Tensors of which only the shapes are used.
struct WalkShapes {
  lang::Tensor<> whole;
  lang::Tensor<> rows;   ///< The slots of the kept axes. For tiles, the last counts those.
  lang::Tensor<> slots;  ///< The slots along a row.
  lang::Index turns;     ///< Of one part.
};

/// For each axis of the space. Past the end, one of them is out of bounds.
using Position = std::vector<lang::Index>;

class Walk {
 public:
  /// A walk that goes `backwards` starts with what the one before it has left in the cache.
  Walk(const WalkPlan& plan, WalkShapes shapes, bool backwards);

  /// The unit's row, at its first element.
  [[nodiscard]] Position row_start() const;
  /// Where the unit's vectors lie in one turn.
  [[nodiscard]] std::vector<Position> positions(const lang::Index& turn) const;
  /// Calls `body` for each turn of the cube's part.
  void for_each_turn(bool backwards, const std::function<void(const lang::Index&)>& body) const;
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
  [[nodiscard]] State merge_lanes(const Accumulation& accumulation, State state,
                                  std::uint32_t count) const;

  const WalkPlan& plan_;
  WalkShapes shapes_;
  Position row_index_;
};

}  // namespace cubedock::formula

// The shapes of the mma kernel of attention, and its arguments. Both sides compile this file.
#pragma once

#include "kernels/attention/arguments.hpp"

/// X(the size that heads are padded to, the keys of a step, the rows of a tile)
#define CUBEDOCK_ATTENTION_MMA_SHAPES(X) \
  X(64, 64, 16) X(128, 64, 16) X(256, 32, 32) X(64, 64, 128) X(128, 64, 128) X(256, 32, 128)

namespace cubedock::gpu::attention {

/// A plane has 16 rows. Where a tile has few, several planes take the same ones, each with 16 of a
/// step's keys. Shared memory holds the steps' numbers, and then the stages.
struct MmaShape {
  int size, keys, rows;

  static constexpr unsigned header_size = 128;
  static constexpr unsigned max_stages = 3;

  [[nodiscard]] constexpr int key_planes() const { return rows < 128 ? keys / 16 : 1; }
  [[nodiscard]] constexpr int units() const { return 32 * (rows / 16) * key_planes(); }
  /// The padding puts neighbouring lines in different banks.
  [[nodiscard]] constexpr int pitch() const { return 2 * size + 16; }
  [[nodiscard]] constexpr unsigned stage_size() const { return 2 * keys * pitch(); }
};

struct MmaArguments : Arguments {
  /// The cubes of a cluster have neighbouring parts, and merge them into one.
  SmallDivisor cluster_size;
  unsigned team = 1;
  SmallDivisor slices;  ///< Of a row, as it is merged
};

}  // namespace cubedock::gpu::attention

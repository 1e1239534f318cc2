// What the host hands to the attention kernels. Both sides compile this file.
//
// A *row* is one query of one head. A *tile* is some queries of some heads that share a head of
// keys, and its heads move fastest. A *job* is a tile with one part of the keys that it sees.
#pragma once

#include "cuda_hip/kernels/divisor.hpp"

#include <cubedock/dtype.hpp>

#include <cstddef>
#include <cstdint>

namespace cubedock::gpu::attention {

/// No length or count reaches this, so positions and their sums fit in an int.
constexpr int far = 1 << 29;

/// Heads are read and written in chunks of so many elements.
constexpr int chunk_length = 8;

/// An operand, as lines of neighbouring elements. Strides are in bytes, and u8 stands for Q8_0.
struct Lines {
  std::byte* data = nullptr;  ///< Null where the call lacks it
  std::uint64_t batch_stride = 0, head_stride = 0, stride = 0;
  DType dtype{};

  [[nodiscard]] constexpr std::byte* at(unsigned batch, unsigned head, unsigned position) const {
    return data + batch * batch_stride + head * head_stride + position * stride;
  }
};

/// What a step of the mask does to a tile.
enum class Cover : std::uint8_t { Nothing, Some, All };

/// Jobs come in sections whose keys fit in the L2 cache together. Within one, the last queries come
/// first, since they see the most. A *strip* is all the tiles of the same heads.
struct Schedule {
  SmallDivisor tile_heads;
  int tile_queries = 0;
  SmallDivisor head_tiles;  ///< Of a sequence
  unsigned query_tiles = 0;
  SmallDivisor parts;
  SmallDivisor section_tiles;
  SmallDivisor section_strips;
  SmallDivisor last_section_strips;
  unsigned last_section = 0;
  unsigned jobs = 0;
};

/// A part's result for a row is its sums, and after them its top score and its total weight.
constexpr int part_pitch(int value_size) { return value_size + chunk_length; }

/// The lanes that share the parts of the same four columns, so that each has only a few.
constexpr unsigned parts_of_lane = 8;
constexpr unsigned merging_team(unsigned parts) {
  unsigned team = 1;
  while (team < 16 && team * parts_of_lane < parts) team *= 2;
  return team;
}
/// The columns of a row that one plane then merges.
constexpr int merged_columns(unsigned team) { return static_cast<int>(128 / team); }

struct Arguments {
  Lines y, q, k, v, mask, sinks, lengths, table;
  Lines survey;  ///< For each tile, a line with each step's `Cover`
  Lines parts;   ///< For each row, a line with the results of the parts that are merged later
  unsigned stored_parts = 1;
  int heads = 0, queries = 0, capacity = 0, head_size = 0, value_size = 0;
  SmallDivisor group;
  SmallDivisor page_size;
  unsigned pages = 0;
  int behind = far, ahead = far;  ///< How far from its own position a query sees
  bool hides_keys = false;        ///< Any within a sequence's length
  float scale = 1;                ///< It has been divided by `softcap`.
  float softcap = 0;              ///< 0 for none
  bool only_scales = true;        ///< There is no softcap, and the scale is positive.
  Schedule schedule;
  unsigned stages = 0;
  bool reads_cache_once = false;
  int prefetched_steps = 0;  ///< Those that a cube asks for while the kernel before still runs
};

constexpr unsigned helper_units = 128;

struct MergeArguments : Arguments {
  unsigned team = 1;
  unsigned tasks = 0;   ///< One for each plane
  SmallDivisor slices;  ///< The tasks of a row
  SmallDivisor query_count, head_count;
};

/// An operand that is first written to scratch memory, in the type that is multiplied.
struct Conversion {
  Lines to;
  SmallDivisor chunks, length, heads;
  unsigned count = 0;  ///< Of chunks
  unsigned cubes = 0;
};

/// The chunks that one unit converts.
constexpr unsigned converted_chunks = 4;

/// The first cubes convert q, k and v, and each of the others surveys one step of one tile.
struct PrepareArguments : Arguments {
  Conversion conversions[3];
  int step_keys = 0;
  /// The last two are 1 where the mask is the same along that axis.
  SmallDivisor surveyed_steps, surveyed_query_tiles, surveyed_head_tiles;
};

}  // namespace cubedock::gpu::attention

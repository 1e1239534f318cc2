// Matmul on KHR cooperative matrices, where both operands run along K. Each plane has columns of
// its own, so B goes from memory straight into its fragments. So does A where no two planes share
// it; otherwise it is staged in shared memory.
//
// A unit takes whole chunks of a line, which are not the elements that a fragment means it to hold.
// That only reorders K, and does no harm as long as A is reordered alike.
#version 460
#include "matrix_types.glsl"
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"
#include "partition.glsl"
#include "fragment_order.glsl"

// A run is 128 bytes of a line, of which each of four units takes two neighbouring chunks. So one
// load asks the cache for all of it, which is quicker than two loads of a half.
const uint run_length = 8 * chunk_length;
const uint runs = tile_k / planes_k / run_length;  // For a plane in each step.
const bool stages_left = planes_n > 1;

// A unit's lines: one in each fragment of B, and then two in each of A.
const uint lines = partition_n + (stages_left ? 0 : 2 * partition_m);
uvec4 current[lines][2 * runs], next[lines][2 * runs];
uint offsets[lines];

// The two stages of a row follow each other, and a chunk of padding spreads rows over the banks.
const uint chunks_per_row = tile_k / chunk_length;
const uint pitch = 2 * chunks_per_row + 1;
const uint rows_per_load = (units + chunks_per_row - 1) / chunks_per_row;
const uint loads = stages_left ? (tile_m + rows_per_load - 1) / rows_per_load : 0;
uvec4 to_stage[loads + 1];
uint staging_offsets[loads + 1];

uint64_t cursors[2];  // For each side, where its next step starts.

// Where in a step a unit's chunk of each line lies.
uint depth_of(const uint chunk) {
  const uint run = plane_depth() * runs + chunk / 2;
  return run * run_length + (2 * own_pair() + chunk % 2) * chunk_length;
}

uint staging_row(const uint load) {
  return load * rows_per_load + gl_LocalInvocationIndex / chunks_per_row;
}

uint staging_chunk() { return gl_LocalInvocationIndex % chunks_per_row; }

// A line past the end of the matrix reads its last one, and reaches no output that is stored.
uint offset_in_tile(const uint side, Block block, uint line, uint k) {
  const uint last = extent_of(side) - 1 - (side == A ? block.row : block.column);
  return (min(line, last) * operand(side).line_stride + k) * input_size;
}

void point_cursors(Block block, uint k) {
  cursors[A] = operand_address(A, block.batch, block.row, k);
  cursors[B] = operand_address(B, block.batch, block.column, k);
}

void find_offsets(Block block) {
  [[unroll]] for (uint i = 0; i < lines; ++i) {
    const uint side = i < partition_n ? B : A;
    const uint group = side == B ? plane_column() * partition_n + i : i - partition_n;
    offsets[i] = offset_in_tile(side, block, 8 * group + own_line(), depth_of(0));
  }
  [[unroll]] for (uint i = 0; i < loads; ++i) {
    const uint row = min(staging_row(i), tile_m - 1);
    staging_offsets[i] = offset_in_tile(A, block, row, staging_chunk() * chunk_length);
  }
}

// Starts the loads of a step. Unless it is whole, what lies past `depth` is zero.
void fetch_step(int depth, const bool is_whole) {
  [[unroll]] for (uint i = 0; i < loads; ++i) {
    to_stage[i] = uvec4(0);
    if (is_whole || int(staging_chunk() * chunk_length) < depth) {
      to_stage[i] = Chunk(cursors[A] + staging_offsets[i]).bits;
    }
  }
  [[unroll]] for (uint i = 0; i < lines; ++i) {
    [[unroll]] for (uint chunk = 0; chunk < 2 * runs; ++chunk) {
      const uint64_t first = cursors[i < partition_n ? B : A] + offsets[i];
      const uint64_t address = first + (chunk / 2 * 128 + chunk % 2 * 16);
      next[i][chunk] = uvec4(0);
      if (is_whole || int(depth_of(chunk)) < depth) next[i][chunk] = Chunk(address).bits;
    }
  }
  cursors[A] += tile_k * input_size;
  cursors[B] += tile_k * input_size;
}

// Makes the step that was fetched the current one.
void take_step(uint stage) {
  // Each word goes where a fragment's load hands it to the unit that has this chunk of B.
  const uint chunk = staging_chunk();
  const uint first = stage * chunks_per_row + chunk / 8 * 8 + chunk % 2 * 4;
  [[unroll]] for (uint i = 0; i < loads; ++i) {
    if ((i + 1) * rows_per_load > tile_m && staging_row(i) >= tile_m) continue;
    [[unroll]] for (uint word = 0; word < 4; ++word) {
      staged[staging_row(i) * pitch + first + word][chunk / 2 % 4] = to_stage[i][word];
    }
  }
  [[unroll]] for (uint i = 0; i < lines; ++i) {
    [[unroll]] for (uint j = 0; j < 2 * runs; ++j) current[i][j] = next[i][j];
  }
  if (stages_left) barrier();
}

// A slice takes two words from one of a unit's chunks of each line.
#define element_of_slice(line, slice, index) \
  unpackFloat2x16(current[line][(slice) / 2][(slice) % 2 * 2 + (index) / 2])[(index) % 2]

Right right_fragment(const uint slice, const uint column) {
  Right fragment = Right(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) fragment[i] = element_of_slice(column, slice, i);
  return fragment;
}

Left left_fragment(uint stage, const uint slice, const uint row) {
  Left fragment = Left(0);
  if (stages_left) {
    const uint first = stage * chunks_per_row + plane_depth() * runs * 8;
    coopMatLoad(fragment, staged, first + row * fragment_m * pitch + 2 * slice, pitch, row_major);
    return fragment;
  }
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    fragment[i] = element_of_slice(partition_n + 2 * row + i / 4, slice, i % 4);
  }
  return fragment;
}

void multiply_step(uint stage) {
  [[unroll]] for (uint slice = 0; slice < 4 * runs; ++slice) {
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      const Left left = left_fragment(stage, slice, i);
      [[unroll]] for (uint j = 0; j < partition_n; ++j) {
        sums[i][j] = coopMatMulAdd(left, right_fragment(slice, j), sums[i][j]);
      }
    }
  }
}

// For small tiles, whose time is mostly that of fetching their code and their first step.
void multiply_block_compactly(Block block) {
  int depth = int(block.k_end - block.k_begin);
  point_cursors(block, block.k_begin);
  fetch_step(depth, false);
  take_step(0);
  [[dont_unroll]] do {
    depth -= int(tile_k);
    fetch_step(depth, false);
    multiply_step(0);
    take_step(0);
  } while (depth > 0);
}

// The last step, which alone may be partial, goes first: then the loop checks no bounds.
void multiply_block(Block block) {
  const uint steps = divide_up(block.k_end - block.k_begin, tile_k);
  const uint last = block.k_begin + (steps - 1) * tile_k;
  point_cursors(block, last);
  fetch_step(int(block.k_end - last), false);
  point_cursors(block, block.k_begin);
  take_step(0);
  [[dont_unroll]] for (uint step = 1; step < steps; ++step) {
    fetch_step(0, true);
    multiply_step((step - 1) % 2);
    take_step(step % 2);
  }
  multiply_step((steps - 1) % 2);
}

void main() {
  Block block;
  if (!find_block(block)) return;
  find_offsets(block);
  clear_sums();
  if (stages_left) multiply_block(block);
  else multiply_block_compactly(block);
  store_block(block);
}

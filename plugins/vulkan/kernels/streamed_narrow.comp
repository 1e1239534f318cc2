// `streamed` for a tile so narrow that its planes share out only K. No two of them need the same
// part of A, so that goes straight into its fragments too.
#version 460
#include "streamed.glsl"

const uint runs = tile_k / planes_k / run_length;  // For a plane in each step.

// A unit's lines: one in each fragment of B, and then two in each of A.
const uint lines = partition_n + 2 * partition_m;
uvec4 current[lines][2 * runs], next[lines][2 * runs];
uint offsets[lines];

uint64_t cursors[2];  // For each side, where its next step starts.

// Where in a step a unit's chunk of each line lies.
uint depth_of(const uint chunk) {
  const uint run = plane_depth() * runs + chunk / 2;
  return run * run_length + (2 * own_pair() + chunk % 2) * chunk_length;
}

void start_walk(Block block) {
  cursors[A] = operand_address(A, block.batch, block.row, block.k_begin);
  cursors[B] = operand_address(B, block.batch, block.column, block.k_begin);
  [[unroll]] for (uint i = 0; i < lines; ++i) {
    const uint side = i < partition_n ? B : A, group = side == B ? i : i - partition_n;
    offsets[i] = offset_in_tile(side, block, 8 * group + own_line(), depth_of(0));
  }
}

// Starts the loads of a step. What lies past `depth` is zero.
void fetch_step(int depth) {
  [[unroll]] for (uint i = 0; i < lines; ++i) {
    [[unroll]] for (uint chunk = 0; chunk < 2 * runs; ++chunk) {
      const uint64_t first = cursors[i < partition_n ? B : A] + offsets[i];
      next[i][chunk] = uvec4(0);
      if (int(depth_of(chunk)) < depth) {
        next[i][chunk] = Chunk(first + (chunk / 2 * 128 + chunk % 2 * 16)).bits;
      }
    }
  }
  cursors[A] += tile_k * input_size;
  cursors[B] += tile_k * input_size;
}

// Makes the step that was fetched the current one.
void take_step() {
  [[unroll]] for (uint i = 0; i < lines; ++i) {
    [[unroll]] for (uint j = 0; j < 2 * runs; ++j) current[i][j] = next[i][j];
  }
}

uvec2 slice_of(const uint line, const uint slice) {
  return words_of(current[line][slice / 2], slice);
}

void multiply_step() {
  [[unroll]] for (uint slice = 0; slice < 4 * runs; ++slice) {
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      const uint upper = partition_n + 2 * i;
      const Left left = left_fragment(slice_of(upper, slice), slice_of(upper + 1, slice));
      [[unroll]] for (uint j = 0; j < partition_n; ++j) {
        sums[i][j] = coopMatMulAdd(left, right_fragment(slice_of(j, slice)), sums[i][j]);
      }
    }
  }
}

// The code is short, since a small product's time is mostly that of fetching it and the first step.
void main() {
  Block block;
  if (!find_block(block)) return;
  start_walk(block);
  clear_sums();
  int depth = int(block.k_end - block.k_begin);
  fetch_step(depth);
  take_step();
  [[dont_unroll]] do {
    depth -= int(tile_k);
    fetch_step(depth);
    multiply_step();
    take_step();
  } while (depth > 0);
  store_block(block);
}

// Matmul on KHR cooperative matrices, with both operands staged in shared memory.
#version 460
#include "matrix_types.glsl"
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"
#include "staging.glsl"
#include "partition.glsl"

// Tiles keep the orientation that they have in memory, and the stages follow each other along K.
// A chunk of padding after each line spreads a fragment's lines over the banks.
const uint a_pitch = (a_k_major ? stages * tile_k : tile_m) / chunk_length + 1;
const uint b_pitch = (b_k_major ? stages * tile_k : tile_n) / chunk_length + 1;
const uint b_start = (a_k_major ? tile_m : stages * tile_k) * a_pitch;

// The distance in `staged` that `across` and `k` make. It is linear, so that the compiler can keep
// one address and fold the rest into the instructions.
uint offset_of(const uint side, uint across, uint k) {
  const uint pitch = side == A ? a_pitch : b_pitch;
  return is_k_major(side) ? across * pitch + k / chunk_length : k * pitch + across / chunk_length;
}

uint start_of(const uint side, uint stage) {
  return (side == A ? 0 : b_start) + stage * offset_of(side, 0, tile_k);
}

void stash_chunk(const uint side, uint stage, uint across, uint k, uvec4 chunk) {
  staged[start_of(side, stage) + offset_of(side, across, k)] = chunk;
}

uint fragment_start(const uint side, uint stage, uint slice, uint index) {
  const uint width = side == A ? fragment_m : fragment_n;
  const uint first = side == A ? plane_row() * partition_m : plane_column() * partition_n;
  const uint plane = first * offset_of(side, width, 0) +
                     plane_depth() * offset_of(side, 0, slices * fragment_k);
  return start_of(side, stage) + plane + offset_of(side, index * width, slice * fragment_k);
}

Left load_left(uint stage, uint slice, uint row) {
  Left fragment;
  const uint start = fragment_start(A, stage, slice, row);
  if (a_k_major) coopMatLoad(fragment, staged, start, a_pitch, row_major);
  else coopMatLoad(fragment, staged, start, a_pitch, column_major);
  return fragment;
}

Right load_right(uint stage, uint slice, uint column) {
  Right fragment;
  const uint start = fragment_start(B, stage, slice, column);
  if (b_k_major) coopMatLoad(fragment, staged, start, b_pitch, column_major);
  else coopMatLoad(fragment, staged, start, b_pitch, row_major);
  return fragment;
}

void multiply_stage(uint stage) {
  Left left[partition_m];
  Right right[right_fragments];
  if (right_fragments == 2) right[0] = load_right(stage, 0, 0);
  [[unroll]] for (uint slice = 0; slice < slices; ++slice) {
    [[unroll]] for (uint i = 0; i < partition_m; ++i) left[i] = load_left(stage, slice, i);
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      const uint now = slice * partition_n + j, ahead = now + right_fragments - 1;
      if (ahead < slices * partition_n) {
        right[ahead % right_fragments] =
            load_right(stage, ahead / partition_n, ahead % partition_n);
      }
      [[unroll]] for (uint i = 0; i < partition_m; ++i) {
        sums[i][j] = coopMatMulAdd(left[i], right[now % right_fragments], sums[i][j]);
      }
    }
  }
}

// The pipelined form of double buffering, for a partition so large that few planes share a
// multiprocessor: it rotates the fragments of whole slices, and carries on across the barriers.
Left lefts[2][partition_m];
Right rights[2][partition_n];

void load_slice(uint stage, uint slice) {
  [[unroll]] for (uint i = 0; i < partition_m; ++i) {
    lefts[slice % 2][i] = load_left(stage, slice, i);
  }
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    rights[slice % 2][j] = load_right(stage, slice, j);
  }
}

void multiply_columns(uint slice, uint first, uint end) {
  [[unroll]] for (uint j = first; j < end; ++j) {
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      sums[i][j] = coopMatMulAdd(lefts[slice % 2][i], rights[slice % 2][j], sums[i][j]);
    }
  }
}

// The first slice is loaded already, and the last one is left loaded. Their number is even.
void advance_through(uint stage) {
  [[unroll]] for (uint slice = 1; slice < slices; ++slice) {
    load_slice(stage, slice);
    multiply_columns(slice - 1, 0, partition_n);
  }
}

void multiply_block_pipelined(Block block) {
  const uint steps = start_walk(block);
  if (steps > 1) fetch_next_tile(block, steps > 2);
  barrier();
  load_slice(0, 0);
  advance_through(0);
  [[dont_unroll]] for (uint step = 1; step < steps; ++step) {
    if (stages == 1) barrier();
    stash_tile(step % stages);
    multiply_columns(slices - 1, 0, partition_n / 2);
    barrier();
    load_slice(step % stages, 0);
    // A barrier waits for these loads, so they start just after one.
    fetch_next_tile(block, step + 2 < steps);
    multiply_columns(slices - 1, partition_n / 2, partition_n);
    advance_through(step % stages);
  }
  multiply_columns(slices - 1, 0, partition_n);
}

void main() {
  Block block;
  if (!find_block(block)) return;
  clear_sums();
  if (is_pipelined) multiply_block_pipelined(block);
  else multiply_block(block);
  store_block(block);
}

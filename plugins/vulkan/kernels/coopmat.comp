// Matmul on KHR cooperative matrices. Each plane sums a partition of fragments. Where the tile is
// too small to occupy them all, planes_k planes share a partition and take turns along K.
#version 460
#include "matrix_types.glsl"
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"
#include "staging.glsl"

#define Left coopmat<Input, gl_ScopeSubgroup, fragment_m, fragment_k, gl_MatrixUseA>
#define Right coopmat<Input, gl_ScopeSubgroup, fragment_k, fragment_n, gl_MatrixUseB>
#define Sums coopmat<Sum, gl_ScopeSubgroup, fragment_m, fragment_n, gl_MatrixUseAccumulator>

const uint planes_m = tile_m / fragment_m / partition_m;
const uint planes_n = tile_n / fragment_n / partition_n;
const uint slices = tile_k / fragment_k / planes_k;

// Tiles keep the orientation that they have in memory, and the stages follow each other along K.
// A chunk of padding after each line spreads a fragment's lines over the banks.
const uint a_pitch = (a_k_major ? stages * tile_k : tile_m) / chunk_length + 1;
const uint b_pitch = (b_k_major ? stages * tile_k : tile_n) / chunk_length + 1;
const uint b_start = (a_k_major ? tile_m : stages * tile_k) * a_pitch;
shared uvec4 staged[shared_length];

Sums sums[partition_m][partition_n];

uint plane_row() { return gl_SubgroupID % planes_m; }
uint plane_column() { return gl_SubgroupID / planes_m % planes_n; }
uint plane_depth() { return planes_k == 1 ? 0 : gl_SubgroupID / (planes_m * planes_n); }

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

const int row_major = gl_CooperativeMatrixLayoutRowMajor;
const int column_major = gl_CooperativeMatrixLayoutColumnMajor;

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

// Which unit holds which element of a fragment is not specified, so the sums leave through shared
// memory, in strips: one row of fragments from every plane.
const uint strip_rows = planes_m * fragment_m;
const uint strip_pitch = tile_n / 4 + 2;

Quad strip_quad(uint row, uint quad) {
  Quad total;
  [[unroll]] for (uint depth = 0; depth < planes_k; ++depth) {
    const uvec4 bits = staged[(depth * strip_rows + row) * strip_pitch + quad];
#if defined(SUM_I32)
    const Quad part = Quad(bits);
#else
    const Quad part = uintBitsToFloat(bits);
#endif
    total = depth == 0 ? part : total + part;
  }
  return total;
}

uint row_of(Block block, uint strip, uint line) {
  return block.row + (line / fragment_m * partition_m + strip) * fragment_m + line % fragment_m;
}

// The common case has no branch, and reads all of C before it writes any of D.
const uint quads_per_row = tile_n / 4;
const uint quads_per_unit = strip_rows * quads_per_row / units;
const bool shares_evenly = quads_per_unit * units == strip_rows * quads_per_row;

void store_whole_strip(Block block, uint strip) {
  Quad values[quads_per_unit + 1];
  [[unroll]] for (uint i = 0; i < 2 * quads_per_unit; ++i) {
    const uint own = i % (shares_evenly ? quads_per_unit : 1);
    const uint index = own * units + gl_LocalInvocationIndex;
    const uint line = index / quads_per_row, quad = index % quads_per_row;
    const uint row = row_of(block, strip, line), column = block.column + 4 * quad;
    if (i == own) {
      values[own] = finish_quad(block.output_batch, row, column, strip_quad(line, quad));
    } else {
      write_quad(block.output_batch, row, column, values[own]);
    }
  }
}

// Neighbouring units store neighbouring quads, or single elements where D is not aligned.
void store_strip(Block block, uint strip) {
  const uint width = d_aligned ? 4 : 1, per_row = tile_n / width;
  [[dont_unroll]] for (uint i = gl_LocalInvocationIndex; i < strip_rows * per_row; i += units) {
    const uint line = i / per_row, column = i % per_row * width;
    const uint row = row_of(block, strip, line);
    const Quad quad = strip_quad(line, column / 4);
    if (d_aligned) store_quad(block.output_batch, row, block.column + column, quad);
    else store_element(block.output_batch, row, block.column + column, quad[column % 4]);
  }
}

// The loop stays rolled, so that the epilogue is compiled once.
void store_block(Block block) {
  const uint first = (plane_depth() * strip_rows + plane_row() * fragment_m) * strip_pitch +
                     plane_column() * partition_n * fragment_n / 4;
  [[dont_unroll]] for (uint strip = 0; strip < partition_m; ++strip) {
    barrier();
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      if (i != strip) continue;
      [[unroll]] for (uint j = 0; j < partition_n; ++j) {
        coopMatStore(sums[i][j], staged, first + j * fragment_n / 4, strip_pitch, row_major);
      }
    }
    barrier();
    if (d_aligned && shares_evenly && is_whole(block)) store_whole_strip(block, strip);
    else store_strip(block, strip);
  }
}

void main() {
  Block block;
  if (!find_block(block)) return;
  [[unroll]] for (uint i = 0; i < partition_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) sums[i][j] = Sums(0);
  }
  if (is_pipelined) multiply_block_pipelined(block);
  else multiply_block(block);
  store_block(block);
}

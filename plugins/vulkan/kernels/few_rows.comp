// Matmul for an A of few rows, where reading B once is the whole cost. B goes straight to
// registers: in each step a unit takes partition_n columns, a chunk's length deep. A is K-major.
#version 460
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"

const uint units_k = tile_k / chunk_length;
const uint units_n = tile_n / partition_n;

// Where B is not K-major, partition_n is a chunk's length too: either way it counts the chunks.
uvec4 right[partition_n];
Sum sums[tile_m][partition_n];
shared Sum partial[shared_length];

// Neighbouring units follow B's lines.
uint unit_depth() {
  return b_k_major ? gl_LocalInvocationIndex % units_k : gl_LocalInvocationIndex / units_n;
}

uint unit_column() {
  return b_k_major ? gl_LocalInvocationIndex / units_k : gl_LocalInvocationIndex % units_n;
}

uvec4 read_operand(const uint side, Block block, uint across, uint k, const bool is_last) {
  across = clamp_across(side, across);
  const uint64_t address = operand_address(side, block.batch, across, k);
  if (!is_last) return read_chunk_at(side, address, across);
  const int depth = int(block.k_end - k);
  return cut_chunk(side, read_last_chunk(side, address, across, depth), depth);
}

// Adds the line of B that lies `e` deep in the step, times A's column there.
void add_line(uvec4 left[tile_m], uvec4 line, uint e) {
  [[unroll]] for (uint i = 0; i < tile_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      sums[i][j] = multiply_add(element_of(left[i], e), element_of(line, j), sums[i][j]);
    }
  }
}

// A step of bytes has 256 elements of B. Taken row by row of A, they would all be held unpacked,
// which is more than AMD's registers hold. So are their addresses, if they are read one by one.
void multiply_by_lines(Block block, uint column, uint k, const bool is_last) {
  uvec4 left[tile_m];
  [[unroll]] for (uint i = 0; i < tile_m; ++i) {
    left[i] = read_operand(A, block, block.row + i, k, is_last);
  }
  if (b_aligned) {
    [[unroll]] for (uint e = 0; e < partition_n; ++e) {
      right[e] = read_operand(B, block, column, k + e, is_last);
    }
    [[unroll]] for (uint e = 0; e < partition_n; ++e) add_line(left, right[e], e);
  } else {
    [[dont_unroll]] for (uint e = 0; e < partition_n; ++e) {
      add_line(left, read_operand(B, block, column, k + e, is_last), e);
    }
  }
}

void multiply_step(Block block, uint k, const bool is_last) {
  const uint column = block.column + unit_column() * partition_n;
  if (input_size == 1 && !b_k_major) {
    multiply_by_lines(block, column, k, is_last);
    return;
  }
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    right[j] =
        read_operand(B, block, column + (b_k_major ? j : 0), k + (b_k_major ? 0 : j), is_last);
  }
  [[unroll]] for (uint i = 0; i < tile_m; ++i) {
    const uvec4 left = read_operand(A, block, block.row + i, k, is_last);
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      [[unroll]] for (uint e = 0; e < chunk_length; ++e) {
        const Sum b = b_k_major ? element_of(right[j], e) : element_of(right[e % partition_n], j);
        sums[i][j] = multiply_add(element_of(left, e), b, sums[i][j]);
      }
    }
  }
}

// Adds the units' sums in a tree of fixed shape, and leaves the tile at the start of `partial`.
void reduce_along_k() {
  const uint pitch = tile_m * tile_n + 1;
  [[unroll]] for (uint i = 0; i < tile_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      partial[unit_depth() * pitch + i * tile_n + unit_column() * partition_n + j] = sums[i][j];
    }
  }
  barrier();
  [[dont_unroll]] for (uint half_size = units_k / 2 * pitch; half_size >= pitch; half_size /= 2) {
    for (uint i = gl_LocalInvocationIndex; i < half_size; i += units) {
      partial[i] += partial[i + half_size];
    }
    barrier();
  }
}

void main() {
  Block block;
  if (!find_block(block)) return;
  [[unroll]] for (uint i = 0; i < tile_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) sums[i][j] = Sum(0);
  }
  uint k = block.k_begin + unit_depth() * chunk_length;
  for (; k + chunk_length <= block.k_end; k += tile_k) multiply_step(block, k, false);
  if (k < block.k_end) multiply_step(block, k, true);

  reduce_along_k();
  for (uint i = gl_LocalInvocationIndex; i < tile_m * tile_n; i += units) {
    store_element(block.output_batch, block.row + i / tile_n, block.column + i % tile_n,
                  partial[i]);
  }
}

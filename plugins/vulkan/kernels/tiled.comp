// Matmul on plain units. A fragment is a Quad, and each unit sums a partition of 4 x 4 blocks.
// Neighbouring units take neighbouring blocks, so their reads of a stage and their stores coalesce.
#version 460
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"
#include "staging.glsl"

const uint units_m = tile_m / 4 / partition_m;
const uint units_n = tile_n / 4 / partition_n;

// A stage has one row for each k: the values of A, those of B, and a Quad of padding.
const uint pitch = (tile_m + tile_n) / 4 + 1;
shared Quad staged[shared_length];

Quad sums[4 * partition_m][partition_n];

uint unit_row() { return gl_LocalInvocationIndex / units_n; }
uint unit_column() { return gl_LocalInvocationIndex % units_n; }

void stash_chunk(const uint side, uint stage, uint across, uint k, uvec4 chunk) {
  const uint first = (stage * tile_k + k) * pitch + (side == A ? 0 : tile_m / 4) + across / 4;
  if (is_k_major(side)) {
    [[unroll]] for (uint i = 0; i < chunk_length; ++i) {
      staged[first + i * pitch][across % 4] = element_of(chunk, i);
    }
  } else if (chunk_length < 4) {
    staged[first][across % 4] = element_of(chunk, 0);
    staged[first][across % 4 + 1] = element_of(chunk, 1);
  } else {
    [[unroll]] for (uint i = 0; i < chunk_length; i += 4) {
      staged[first + i / 4] = Quad(element_of(chunk, i), element_of(chunk, i + 1),
                                   element_of(chunk, i + 2), element_of(chunk, i + 3));
    }
  }
}

Quad load_right(uint stage, uint k, uint column) {
  return staged[(stage * tile_k + k) * pitch + tile_m / 4 + column * units_n + unit_column()];
}

// Multiplies the fragment_k values of k that start at `first`.
void multiply_slice(uint stage, uint first) {
  Quad left[partition_m], right[right_fragments];
  if (right_fragments == 2) right[0] = load_right(stage, first, 0);
  [[unroll]] for (uint k = 0; k < fragment_k; ++k) {
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      left[i] = staged[(stage * tile_k + first + k) * pitch + i * units_m + unit_row()];
    }
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      const uint now = k * partition_n + j, ahead = now + right_fragments - 1;
      if (ahead < fragment_k * partition_n) {
        right[ahead % right_fragments] =
            load_right(stage, first + ahead / partition_n, ahead % partition_n);
      }
      [[unroll]] for (uint i = 0; i < 4 * partition_m; ++i) {
        sums[i][j] =
            multiply_add(Quad(left[i / 4][i % 4]), right[now % right_fragments], sums[i][j]);
      }
    }
  }
}

void multiply_stage(uint stage) {
  [[dont_unroll]] for (uint k = 0; k < tile_k; k += fragment_k) multiply_slice(stage, k);
}

// The loop stays rolled, so that the epilogue is compiled once. Registers cannot be indexed, so
// the rows move up one place each time.
void store_partition(Block block) {
  [[dont_unroll]] for (uint i = 0; i < 4 * partition_m; ++i) {
    const uint row = block.row + (i / 4 * units_m + unit_row()) * 4 + i % 4;
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      const uint column = block.column + (j * units_n + unit_column()) * 4;
      store_quad(block.output_batch, row, column, sums[0][j]);
      [[unroll]] for (uint r = 1; r < 4 * partition_m; ++r) sums[r - 1][j] = sums[r][j];
    }
  }
}

void main() {
  Block block;
  if (!find_block(block)) return;
  [[unroll]] for (uint i = 0; i < 4 * partition_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) sums[i][j] = Quad(0);
  }
  multiply_block(block);
  store_partition(block);
}

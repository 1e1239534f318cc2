// `streamed` for a tile whose planes share A, which is staged in shared memory.
//
// A unit starts all the loads of a step together, and only after it has waited for those of the
// step before. NVIDIA's compiler counts the loads of a loop on one counter, so that a wait for any
// of them is a wait for all.
#version 460
#include "streamed.glsl"

// A stage holds a step of A as the fragments that the planes load, with a chunk for each unit.
const uint fragment_count = 4 * partition_m;  // For a plane in each step.
const uint slice_size = partition_m * 32;
const uint stage_size = planes_k * 4 * slice_size;

// A unit stages the same chunk of pairs of rows, which lie eight apart.
const uint chunks_per_row = 8 * planes_k;
const uint pairs_per_load = units / chunks_per_row;
const uint pairs = (tile_m / 2 + pairs_per_load - 1) / pairs_per_load;
uvec4 rows[2 * pairs];
uint row_offsets[2 * pairs];

// A unit has two chunks of one column in each fragment of B.
uvec4 columns[partition_n][2], next_columns[partition_n][2];
uint column_offsets[partition_n];

// Fragments of A are loaded this many ahead of their use, across barriers too.
const uint lead = 2;
uvec4 lefts[fragment_count];

uint64_t cursors[2];  // For each side, where its next step starts.

bool stores_directly() { return planes_k == 1 && partition_n % 2 == 0; }

uint staging_pair(const uint index) {
  return index * pairs_per_load + gl_LocalInvocationIndex / chunks_per_row;
}

uint staging_chunk() { return gl_LocalInvocationIndex % chunks_per_row; }

uint column_chunk(const uint which) { return 8 * plane_depth() + 2 * own_pair() + which; }

// To store directly, two fragments interleave their columns, so that a unit's sums are quads.
uint column_of(const uint fragment, uint line) {
  const uint first = plane_column() * partition_n * fragment_n;
  if (!stores_directly()) return first + fragment * fragment_n + line;
  return first + fragment / 2 * 16 + line / 2 * 4 + fragment % 2 * 2 + line % 2;
}

void find_offsets(Block block) {
  [[unroll]] for (uint i = 0; i < 2 * pairs; ++i) {
    const uint pair = min(staging_pair(i / 2), tile_m / 2 - 1);
    const uint row = pair / 8 * 16 + i % 2 * 8 + pair % 8;
    row_offsets[i] = offset_in_tile(A, block, row, staging_chunk() * chunk_length);
  }
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    column_offsets[j] =
        offset_in_tile(B, block, column_of(j, own_line()), column_chunk(0) * chunk_length);
  }
}

void point_cursors(Block block, uint k) {
  cursors[A] = operand_address(A, block.batch, block.row, k);
  cursors[B] = operand_address(B, block.batch, block.column, k);
}

// Starts the loads of a step. What lies past `depth` is zero.
void fetch_step(uint depth) {
  [[unroll]] for (uint i = 0; i < 2 * pairs; ++i) {
    rows[i] = uvec4(0);
    if (depth == tile_k || staging_chunk() * chunk_length < depth) {
      rows[i] = Bytes16(cursors[A] + row_offsets[i]).bits;
    }
  }
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    [[unroll]] for (uint which = 0; which < 2; ++which) {
      next_columns[j][which] = uvec4(0);
      if (depth == tile_k || column_chunk(which) * chunk_length < depth) {
        next_columns[j][which] = Bytes16(cursors[B] + column_offsets[j] + which * 16).bits;
      }
    }
  }
}

void take_columns() {
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    [[unroll]] for (uint which = 0; which < 2; ++which) columns[j][which] = next_columns[j][which];
  }
}

// Odd chunks swap neighbouring lines, so that their stores meet the even ones' in no bank.
void stash_rows(uint stage) {
  const uint chunk = staging_chunk();
  const uint which = chunk % 2, place = chunk / 2 % 4;
  const uint first = stage * stage_size + (chunk / 8 * 2 + which) * 2 * slice_size +
                     (staging_pair(0) ^ which) * 4 + place;
  [[unroll]] for (uint i = 0; i < pairs; ++i) {
    if ((i + 1) * pairs_per_load > tile_m / 2 && staging_pair(i) >= tile_m / 2) continue;
    const uvec4 upper = rows[2 * i], lower = rows[2 * i + 1];
    staged[first + i * 4 * pairs_per_load] = uvec4(upper.xy, lower.xy).xzyw;
    staged[first + i * 4 * pairs_per_load + slice_size] = uvec4(upper.zw, lower.zw).xzyw;
  }
}

void load_left(uint stage, const uint index) {
  const uint which = index / (2 * partition_m);
  lefts[index] = staged[stage * stage_size + plane_depth() * 4 * slice_size + index * 32 +
                        (gl_SubgroupInvocationID ^ 4 * which)];
}

// The bounds must be constants where this is called, or the loop stays and the sums go to memory.
void multiply(uint stage, const uint from, const uint to) {
  [[unroll]] for (uint index = from; index < to; ++index) {
    if (index + lead < fragment_count) load_left(stage, (index + lead) % fragment_count);
    const uint slice = index / partition_m, i = index % partition_m;
    const Left left = left_fragment(lefts[index].xz, lefts[index].yw);
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      const Right right = right_fragment(words_of(columns[j][slice / 2], slice));
      sums[i][j] = coopMatMulAdd(left, right, sums[i][j]);
    }
  }
}

// Makes a stage that has just been stashed ready for use.
void open_stage(uint stage) {
  barrier();
  [[unroll]] for (uint index = 0; index < lead; ++index) load_left(stage, index);
}

// The loop has no branch. For that, its last turn fetches a step that nobody needs.
void run_step(uint step, uint steps) {
  const uint stage = step % stages, next_stage = stages - 1 - stage;
  fetch_step(tile_k);
  const uint advance = step + 2 < steps ? tile_k * input_size : 0;
  cursors[A] += advance;
  cursors[B] += advance;
  // This keeps the compiler from putting the loads off to save registers.
  controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup,
                 gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
  multiply(stage, 0, fragment_count - lead);
  if (stages == 1) barrier();
  stash_rows(next_stage);
  open_stage(next_stage);
  multiply(stage, fragment_count - lead, fragment_count);
  take_columns();
}

// The last step, which alone may be partial, goes first: then the loop checks no bounds.
void multiply_block(Block block) {
  const uint steps = divide_up(block.k_end - block.k_begin, tile_k);
  const uint last = block.k_begin + (steps - 1) * tile_k;
  point_cursors(block, last);
  fetch_step(block.k_end - last);
  take_columns();
  point_cursors(block, steps > 1 ? block.k_begin : 0);
  stash_rows(0);
  open_stage(0);
  uint step = 0;
  [[dont_unroll]] do {
    run_step(step++, steps);
  } while (step < steps);
}

// The loop stays rolled, so that the epilogue is compiled once.
void store_directly(Block block) {
  [[dont_unroll]] for (uint strip = 0; strip < partition_m; ++strip) {
    Quad quads[partition_n];
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      if (i != strip) continue;
      [[unroll]] for (uint j = 0; j < partition_n; ++j) {
        const uint first = j / 2 * 2, second = min(first + 1, partition_n - 1), at = j % 2 * 2;
        quads[j] = Quad(sums[i][first][at], sums[i][first][at + 1], sums[i][second][at],
                        sums[i][second][at + 1]);
      }
    }
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      store_quad(block.output_batch, block.row + strip * fragment_m + j % 2 * 8 + own_line(),
                 block.column + column_of(j / 2 * 2, 2 * own_pair()), quads[j]);
    }
  }
}

void main() {
  Block block;
  if (!find_block(block)) return;
  find_offsets(block);
  clear_sums();
  multiply_block(block);
  if (stores_directly()) store_directly(block);
  else store_block(block);
}

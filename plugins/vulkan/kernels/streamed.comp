// `streamed` for a tile whose planes share A, which is staged in shared memory.
//
// NVIDIA's compiler counts the loads of a loop on one counter, so that a wait for any of them is a
// wait for all. So a unit waits once, as a step begins, and then starts its next loads at once.
// The barrier is at the step's other end, where no unit waits for another's loads.
//
// That compiler also unrolls only so much code, and no loop with a barrier. Past that, the sums go
// to memory and the kernel takes 15 times as long.
#version 460
#include "streamed.glsl"
#include "streamed_store.glsl"

// A stage holds a step of A as the fragments that the planes load, with a chunk for each unit.
const uint fragment_count = 4 * partition_m;  // For a plane in each step.
const uint slice_size = partition_m * 32;
const uint stage_size = planes_k * 4 * slice_size;

// A unit stages the same chunk of pairs of rows, which lie eight apart.
const uint chunks_per_row = 8 * planes_k;
const uint pairs_per_load = units / chunks_per_row;
const uint pairs = (tile_m / 2 + pairs_per_load - 1) / pairs_per_load;
uvec4 rows[2 * pairs], next_rows[2 * pairs];
uint row_offsets[2 * pairs];

// A unit has two chunks of one column in each fragment of B.
uvec4 columns[partition_n][2], next_columns[partition_n][2];
uint column_offsets[partition_n][2];

// Fragments of A are loaded this many ahead of their use, across barriers too.
const uint lead = partition_m > 1 ? 4 : 2;
uvec4 lefts[fragment_count];

uint64_t cursors[2];  // For each side, where its next step starts.

uint staging_pair(const uint index) {
  return index * pairs_per_load + gl_LocalInvocationIndex / chunks_per_row;
}

uint staging_chunk() { return gl_LocalInvocationIndex % chunks_per_row; }

// Odd lines load their two chunks in the other order, so that they meet the even ones in no bank of
// the cache. That takes registers, which a tile too large for two stages lacks.
bool crosses() { return stages == 2 && own_line() % 2 != 0; }

uint column_chunk(const uint which) {
  return 8 * plane_depth() + 2 * own_pair() + (which ^ (stages == 2 ? own_line() % 2 : 0));
}

void find_offsets(Block block) {
  [[unroll]] for (uint i = 0; i < 2 * pairs; ++i) {
    const uint pair = min(staging_pair(i / 2), tile_m / 2 - 1);
    const uint row = pair / 8 * 16 + i % 2 * 8 + pair % 8;
    row_offsets[i] = offset_in_tile(A, block, row, staging_chunk() * chunk_length);
  }
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    [[unroll]] for (uint which = 0; which < 2; ++which) {
      const uint k = column_chunk(which) * chunk_length;
      column_offsets[j][which] = offset_in_tile(B, block, column_of(j, own_line()), k);
    }
  }
}

void point_cursors(Block block, uint k) {
  cursors[A] = operand_address(A, block.batch, block.row, k);
  cursors[B] = operand_address(B, block.batch, block.column, k);
}

// These two start the loads of a step. What lies past `depth` is zero.
void fetch_rows(uint depth) {
  [[unroll]] for (uint i = 0; i < 2 * pairs; ++i) {
    next_rows[i] = uvec4(0);
    if (depth == tile_k || staging_chunk() * chunk_length < depth) {
      next_rows[i] = read_aligned_chunk(cursors[A] + row_offsets[i]);
    }
  }
}

void fetch_columns(uint depth) {
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    [[unroll]] for (uint which = 0; which < 2; ++which) {
      next_columns[j][which] = uvec4(0);
      if (depth == tile_k || column_chunk(which) * chunk_length < depth) {
        const uint64_t address = stages == 2 ? cursors[B] + column_offsets[j][which]
                                             : cursors[B] + column_offsets[j][0] + which * 16;
        next_columns[j][which] = read_aligned_chunk(address);
      }
    }
  }
}

void take_rows() {
  [[unroll]] for (uint i = 0; i < 2 * pairs; ++i) rows[i] = next_rows[i];
}

void take_columns() {
  [[unroll]] for (uint j = 0; j < partition_n; ++j) {
    [[unroll]] for (uint which = 0; which < 2; ++which) {
      columns[j][which] = mix(next_columns[j][which], next_columns[j][1 - which], bvec4(crosses()));
    }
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

// Makes a stage that has been stashed ready for use.
void open_stage(uint stage) {
  barrier();
  [[unroll]] for (uint index = 0; index < lead; ++index) load_left(stage, index);
}

// Keeps the compiler from putting loads off to save registers.
void pin_loads() {
  controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup,
                 gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

// A pipelined cube multiplies this many fragments between its loads of A and of B, so that the
// matrix units have work while the first are issued.
const uint pause = is_pipelined ? (partition_m > 2 ? 6 : partition_m) : 0;

// With two stages, A is stashed a step before its use, and so is fetched two steps before it.
// The loop has no branch. For that, its last turns fetch steps that nobody needs.
void run_step(uint step, uint steps) {
  const uint stage = step % stages, next_stage = stages - 1 - stage;
  take_columns();
  if (!is_pipelined) fetch_columns(tile_k);
  take_rows();
  stash_rows(next_stage);
  fetch_rows(tile_k);
  if (is_pipelined) {
    pin_loads();
    multiply(stage, 0, pause);
    fetch_columns(tile_k);
  }
  if (stages == 1) open_stage(stage);
  else pin_loads();
  multiply(stage, pause, fragment_count - lead);
  if (stages == 1) barrier();
  else open_stage(next_stage);
  multiply(stage, fragment_count - lead, fragment_count);
  cursors[A] += step + stages + 1 < steps ? tile_k * input_size : 0;
  cursors[B] += step + 2 < steps ? tile_k * input_size : 0;
}

// The last step, which alone may be partial, goes first: then the loop checks no bounds.
void multiply_block(Block block) {
  const uint steps = divide_up(block.k_end - block.k_begin, tile_k);
  const uint last = block.k_begin + (steps - 1) * tile_k;
  point_cursors(block, last);
  fetch_rows(block.k_end - last);
  fetch_columns(block.k_end - last);
  point_cursors(block, steps > 1 ? block.k_begin : 0);
  if (stages == 2) {
    take_rows();
    fetch_rows(tile_k);
    cursors[A] += steps > 2 ? tile_k * input_size : 0;
  }
  clear_sums();
  if (stages == 2) {
    stash_rows(0);
    open_stage(0);
  }
  uint step = 0;
  [[dont_unroll]] do {
    run_step(step++, steps);
  } while (step < steps);
}

void main() {
  Block block;
  if (!find_block(block)) return;
  find_offsets(block);
  multiply_block(block);
  if (stores_directly) store_directly(block);
  else store_block(block);
}

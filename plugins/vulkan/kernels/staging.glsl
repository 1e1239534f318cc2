// The walk along K. Each step's tiles of A and B go from memory to registers while the step before
// multiplies, and from there to a stage in shared memory.
//
// The including shader defines the two functions that know the stage's layout.

// `across` and `k` are those of the chunk's first element, within the tile.
void stash_chunk(const uint side, uint stage, uint across, uint k, uvec4 chunk);
void multiply_stage(uint stage);

const uint a_loads = (tile_m * tile_k / chunk_length + units - 1) / units;
const uint b_loads = (tile_n * tile_k / chunk_length + units - 1) / units;
const uint loads = a_loads + b_loads;

uvec4 fetched[loads];
uint64_t cursors[loads];

// What a unit's load number `load` carries. Where the chunks do not go evenly among the units, the
// spare units have none.
struct Slot {
  uint side, across, k;
  bool used;
};

Slot slot_of(const uint load) {
  const uint side = load < a_loads ? A : B;
  const uint width = side == A ? tile_m : tile_n;
  const uint chunks = width * tile_k / chunk_length;
  const uint per_line = (is_k_major(side) ? tile_k : width) / chunk_length;
  const uint first = (side == A ? load : load - a_loads) * units;

  const uint unit = gl_LocalInvocationIndex;
  const bool regular = units % per_line == 0;
  uint line = (regular ? unit : first + unit) / per_line;
  const uint position = (regular ? unit : first + unit) % per_line * chunk_length;
  // Eight neighbouring units store at once. With short lines and an odd pitch, they meet in no
  // bank if their lines lie `per_line` apart.
  if ((per_line == 2 || per_line == 4) && chunks % (8 * per_line) == 0 &&
      units % (8 * per_line) == 0) {
    const uint together = 8 / per_line;
    line = (line & ~7u) + line % together * per_line + line % 8 / together;
  }
  if (regular) line += first / per_line;

  const bool used = first + units <= chunks || first + unit < chunks;
  return is_k_major(side) ? Slot(side, line, position, used) : Slot(side, position, line, used);
}

uint across_of(Block block, Slot slot) {
  return clamp_across(slot.side, (slot.side == A ? block.row : block.column) + slot.across);
}

// The last tile along K, which alone may be partial, goes first: then the loop checks no bounds.
void fetch_last_tile(Block block, uint steps) {
  const uint skipped = (steps - 1) * tile_k;
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    const uint across = across_of(block, slot), k = block.k_begin + slot.k;
    cursors[load] = operand_address(slot.side, block.batch, across, k);
    const uint64_t last = cursors[load] + skipped * k_stride_in_bytes(slot.side);
    const int depth = slot.used ? int(block.k_end - skipped - k) : 0;
    fetched[load] = read_last_chunk(slot.side, last, across, depth);
  }
}

void fetch_next_tile(Block block) {
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    if (slot.used) fetched[load] = read_chunk_at(slot.side, cursors[load], across_of(block, slot));
    cursors[load] += tile_k * k_stride_in_bytes(slot.side);
  }
}

void stash_tile(uint stage) {
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    if (slot.used) stash_chunk(slot.side, stage, slot.across, slot.k, fetched[load]);
  }
}

// Shared memory is free for other uses afterwards.
void multiply_block(Block block) {
  const uint steps = divide_up(block.k_end - block.k_begin, tile_k);
  fetch_last_tile(block, steps);
  stash_tile(0);
  barrier();
  [[dont_unroll]] for (uint step = 0; step < steps; ++step) {
    if (step + 1 < steps) fetch_next_tile(block);
    multiply_stage(step % stages);
    if (stages == 1) barrier();
    stash_tile((step + 1) % stages);
    barrier();
  }
}

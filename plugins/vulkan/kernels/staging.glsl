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
uint64_t cursors[2];      // For each side, where its next tile starts.
uint64_t offsets[loads];  // From there to each chunk.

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

uint origin_of(Block block, const uint side) { return side == A ? block.row : block.column; }

uint across_of(Block block, Slot slot) {
  return clamp_across(slot.side, origin_of(block, slot.side) + slot.across);
}

void start_cursors(Block block) {
  [[unroll]] for (uint side = A; side <= B; ++side) {
    cursors[side] = operand_address(side, block.batch, origin_of(block, side), block.k_begin);
  }
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    const uint across = across_of(block, slot) - origin_of(block, slot.side);
    const uint64_t offset = operand_offset(slot.side, across, slot.k);
    // Narrow offsets halve the registers that they take.
    offsets[load] = has_wide_tiles ? offset : uint64_t(uint(offset));
  }
}

// The last tile along K, which alone may be partial, goes first: then the loop checks no bounds.
void fetch_last_tile(Block block, uint steps) {
  const uint skipped = (steps - 1) * tile_k;
  const int left = int(block.k_end - block.k_begin - skipped);
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    const uint64_t tile = cursors[slot.side] + skipped * k_stride_in_bytes(slot.side);
    fetched[load] = read_last_chunk(slot.side, tile + offsets[load], across_of(block, slot),
                                    slot.used ? left - int(slot.k) : 0);
  }
  if (left == tile_k) return;
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    fetched[load] = cut_chunk(slot.side, fetched[load], left - int(slot.k));
  }
}

// Without `advance`, the next call reads the same tile again.
void fetch_next_tile(Block block, bool advance) {
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    const uint64_t address = cursors[slot.side] + offsets[load];
    if (slot.used) fetched[load] = read_chunk_at(slot.side, address, across_of(block, slot));
  }
  [[unroll]] for (uint side = A; side <= B; ++side) {
    cursors[side] += (advance ? tile_k : 0) * k_stride_in_bytes(side);
  }
}

void stash_tile(uint stage) {
  [[unroll]] for (uint load = 0; load < loads; ++load) {
    const Slot slot = slot_of(load);
    if (slot.used) stash_chunk(slot.side, stage, slot.across, slot.k, fetched[load]);
  }
}

// Fills stage 0, and gives the number of steps.
uint start_walk(Block block) {
  const uint steps = divide_up(block.k_end - block.k_begin, tile_k);
  start_cursors(block);
  fetch_last_tile(block, steps);
  stash_tile(0);
  return steps;
}

// A fetch starts as soon as its registers are free. The loop's body has no branch, which leaves the
// compiler free to overlap its parts; for that, the last pass fetches a tile that nobody needs.
void multiply_block(Block block) {
  const uint steps = start_walk(block);
  if (steps > 1) fetch_next_tile(block, steps > 2);
  barrier();
  [[dont_unroll]] for (uint step = 1; step < steps; ++step) {
    if (stages == 1) {
      multiply_stage(0);
      barrier();
    }
    stash_tile(step % stages);
    fetch_next_tile(block, step + 2 < steps);
    if (stages == 2) multiply_stage((step - 1) % stages);
    barrier();
  }
  multiply_stage((steps - 1) % stages);
}

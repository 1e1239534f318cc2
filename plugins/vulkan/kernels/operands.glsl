// Reading A and B, 16 bytes (a chunk) at a time.
//
// An operand is a set of lines, which run along K if it is "K-major" and otherwise along its other
// axis, M or N, here called "across". A `side` is always a constant, A or B.

const uint A = 0, B = 1;
const uint chunk_length = 16 / input_size;

layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer Chunk {
  uvec4 bits;
};

Operand operand(const uint side) { return side == A ? arguments.a : arguments.b; }
bool is_k_major(const uint side) { return side == A ? a_k_major : b_k_major; }
bool is_aligned(const uint side) { return side == A ? a_aligned : b_aligned; }
uint extent_of(const uint side) { return side == A ? arguments.m : arguments.n; }

uint64_t step_of(const uint side) {
  return side == A ? wide_stride(a_step, a_column_high) : wide_stride(b_step, b_column_high);
}

uint64_t line_stride_of(const uint side) {
  return wide_stride(operand(side).line_stride, side == A ? a_row_high : b_row_high);
}

uint64_t k_stride_in_bytes(const uint side) {
  return (is_k_major(side) ? step_of(side) : line_stride_of(side)) * input_size;
}

uint64_t operand_offset(const uint side, uint across, uint k) {
  const uint line = is_k_major(side) ? across : k, position = is_k_major(side) ? k : across;
  return (line * line_stride_of(side) + position * step_of(side)) * input_size;
}

uint64_t operand_address(const uint side, uint batch, uint across, uint k) {
  const uint64_t stride =
      wide_stride(operand(side).batch_stride, side == A ? a_batch_high : b_batch_high);
  return packUint2x32(operand(side).address) + batch * stride * input_size +
         operand_offset(side, across, k);
}

// Moves a line or a chunk that lies outside the matrix onto its last one. What is read there
// reaches only outputs that are not stored.
uint clamp_across(const uint side, uint across) {
  const uint last = extent_of(side) - 1;
  return min(across, is_k_major(side) ? last : last / chunk_length * chunk_length);
}

// A compiler may move a read-only load across barriers, which would undo a pipeline's order.
uvec4 read_aligned_chunk(uint64_t address) {
  return is_pipelined ? Bytes16(address).bits : Chunk(address).bits;
}

// The first `count` elements exist, at least one; the others are arbitrary. An aligned chunk is
// read whole, which stays inside the allocation.
uvec4 read_chunk(const uint side, uint64_t address, uint count) {
  if (is_aligned(side)) return read_aligned_chunk(address);
  uvec4 chunk = uvec4(0);
  [[unroll]] for (uint i = 0; i < chunk_length; ++i) {
    const uint64_t offset = uint64_t(min(i, count - 1)) * step_of(side) * input_size;
    const uvec2 bits = load_bits(input_size, address + offset);
    const uint byte = i * input_size;
    chunk[byte / 4] |= bits.x << (byte % 4 * 8);
    if (input_size == 8) chunk[byte / 4 + 1] = bits.y;
  }
  return chunk;
}

// The chunk whose first element is at (across, k), which must lie inside the matrix along K.
uvec4 read_chunk_at(const uint side, uint64_t address, uint across) {
  return read_chunk(side, address, is_k_major(side) ? chunk_length : extent_of(side) - across);
}

// The same where only `depth` positions along K are left, or none. `cut_chunk` must follow. They
// are apart so that a unit can start all its loads before it waits for one.
uvec4 read_last_chunk(const uint side, uint64_t address, uint across, int depth) {
  const uint count = depth <= 0 ? 1 : is_k_major(side) ? depth : extent_of(side) - across;
  return read_chunk(side, depth <= 0 ? packUint2x32(operand(side).address) : address, count);
}

// Zeroes the elements past the end of K.
uvec4 cut_chunk(const uint side, uvec4 chunk, int depth) {
  if (!is_k_major(side)) return depth > 0 ? chunk : uvec4(0);
  const ivec4 kept = clamp(min(depth, 16) * int(input_size) * 8 - ivec4(0, 32, 64, 96), 0, 32);
  return mix(chunk & ((uvec4(1) << (kept & 31)) - 1), chunk, equal(kept, ivec4(32)));
}

Sum element_of(uvec4 chunk, const uint index) {
  const uint byte = index * input_size;
  return decode(input_type, uvec2(chunk[byte / 4] >> (byte % 4 * 8), chunk[(byte / 4) | 1]));
}

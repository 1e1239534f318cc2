// Copies A, which has m lines of k elements, to D, whose lines are aligned: a chunk to a unit.
#version 460
#include "matmul.glsl"
#include "operands.glsl"

void main() {
  const uint per_line = arguments.d.row_stride / chunk_length;
  const uint index = cube_index() * units + gl_LocalInvocationIndex;
  const uint line = index / per_line, k = index % per_line * chunk_length;
  const uint batch = line / arguments.m;
  if (batch >= arguments.batch || k >= arguments.k) return;

  const uint64_t source = operand_address(A, batch, line % arguments.m, k);
  const uint64_t start = packUint2x32(uvec2(arguments.d.address_low, arguments.d.address_high));
  Bytes16(start + uint64_t(index) * 16).bits = read_chunk(A, source, arguments.k - k);
}

// What the two shaders of `streamed` share. Both operands run along K, and each plane has columns of
// its own, so B goes from memory straight into its fragments.
//
// A unit takes whole chunks of a line, which are not the elements that a fragment means it to hold.
// That only reorders K, and does no harm as long as A is reordered alike.
#include "matrix_types.glsl"
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"
#include "partition.glsl"
#include "fragment_order.glsl"

// A run is 128 bytes of a line, of which each of four units takes two neighbouring chunks. So one
// load asks the cache for all of it, which is quicker than two loads of a half.
const uint run_length = 8 * chunk_length;

// A line past the end of the matrix reads its last one, and reaches no output that is stored.
uint offset_in_tile(const uint side, Block block, uint line, uint k) {
  const uint last = extent_of(side) - 1 - (side == A ? block.row : block.column);
  return (min(line, last) * operand(side).line_stride + k) * input_size;
}

// A chunk of a line serves two slices.
uvec2 words_of(uvec4 chunk, const uint slice) { return slice % 2 == 0 ? chunk.xy : chunk.zw; }

Right right_fragment(uvec2 line) {
  Right fragment = Right(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) fragment[i] = unpackFloat2x16(line[i / 2])[i % 2];
  return fragment;
}

Left left_fragment(uvec2 upper_line, uvec2 lower_line) {
  const uvec4 words = uvec4(upper_line, lower_line);
  Left fragment = Left(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) fragment[i] = unpackFloat2x16(words[i / 2])[i % 2];
  return fragment;
}

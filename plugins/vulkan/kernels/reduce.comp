// The second pass of split-K: adds the parts in their order, a Quad to a unit, and applies the
// epilogue. A holds the k parts of each matrix, with rows padded to whole Quads.
#version 460
#include "matmul.glsl"
#include "epilogue.glsl"

layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer Part { Quad sums; };

void main() {
  const uint per_row = arguments.a.line_stride / 4, per_matrix = arguments.a.batch_stride / 4;
  const uint index = cube_index() * units + gl_LocalInvocationIndex;
  const uint batch = index / per_matrix, quad = index % per_matrix;
  if (batch >= arguments.batch) return;

  const uint64_t part_size = uint64_t(arguments.a.batch_stride) * input_size;
  const uint64_t first = packUint2x32(arguments.a.address) + batch * arguments.k * part_size +
                         uint64_t(quad) * 4 * input_size;
  Quad total = Part(first).sums;
  // Four loads are in flight at once, and the loop stays within a driver's cap on its turns.
  for (uint part = 1; part < arguments.k; part += 4) {
    Quad next[4];
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      next[i] = Part(first + min(part + i, arguments.k - 1) * part_size).sums;
    }
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (part + i < arguments.k) total += next[i];
    }
  }
  store_quad(batch, quad / per_row, quad % per_row * 4, total);
}

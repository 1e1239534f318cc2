// What every matmul shader is given, and which block of the output a cube computes.
// matmul/interface.hpp is the host's side of this file.
#include "elements.glsl"

layout(local_size_x_id = 0) in;
const uint units = gl_WorkGroupSize.x;

layout(constant_id = 1) const uint input_type = F32;
layout(constant_id = 2) const uint output_type = F32;
layout(constant_id = 3) const uint activation = 0;
layout(constant_id = 4) const bool has_c = false;
layout(constant_id = 5) const bool has_bias = false;
layout(constant_id = 6) const bool d_aligned = false;
layout(constant_id = 7) const bool a_k_major = true;
layout(constant_id = 8) const uint a_step = 1;
layout(constant_id = 9) const bool a_aligned = false;
layout(constant_id = 10) const bool b_k_major = true;
layout(constant_id = 11) const uint b_step = 1;
layout(constant_id = 12) const bool b_aligned = false;
layout(constant_id = 13) const uint tile_m = 32;
layout(constant_id = 14) const uint tile_n = 32;
layout(constant_id = 15) const uint tile_k = 32;
layout(constant_id = 16) const uint stages = 1;
layout(constant_id = 17) const uint right_fragments = 1;  // Two under double partition buffering.
layout(constant_id = 18) const uint partition_m = 1;      // In fragments.
layout(constant_id = 19) const uint partition_n = 1;
layout(constant_id = 20) const uint planes_k = 1;
layout(constant_id = 21) const uint fragment_m = 16;
layout(constant_id = 22) const uint fragment_n = 16;
layout(constant_id = 23) const uint fragment_k = 16;
layout(constant_id = 24) const uint shared_length = 1;
layout(constant_id = 25) const bool has_wide_tiles = true;  // Spanning 4 GiB of memory.
layout(constant_id = 26) const bool is_pipelined = false;
// The upper halves of the strides. An operand's rows are its lines.
layout(constant_id = 27) const uint a_batch_high = 0;
layout(constant_id = 28) const uint a_row_high = 0;
layout(constant_id = 29) const uint a_column_high = 0;
layout(constant_id = 30) const uint b_batch_high = 0;
layout(constant_id = 31) const uint b_row_high = 0;
layout(constant_id = 32) const uint b_column_high = 0;
layout(constant_id = 33) const uint c_batch_high = 0;
layout(constant_id = 34) const uint c_row_high = 0;
layout(constant_id = 35) const uint c_column_high = 0;
layout(constant_id = 36) const uint d_batch_high = 0;
layout(constant_id = 37) const uint d_row_high = 0;
layout(constant_id = 38) const uint d_column_high = 0;
layout(constant_id = 39) const uint bias_batch_high = 0;
layout(constant_id = 40) const uint bias_row_high = 0;
layout(constant_id = 41) const uint bias_column_high = 0;
layout(constant_id = 42) const uint strip_fragments = 1;
layout(constant_id = 43) const bool stores_directly = false;

uint64_t wide_stride(uint low, const uint high) { return low + (uint64_t(high) << 32); }

// Strides count elements.
struct Operand {
  uvec2 address;
  uint batch_stride, line_stride;
};

struct Matrix {
  uint address_low, address_high;
  uint batch_stride, row_stride, column_stride;
};

layout(push_constant) uniform Arguments {
  uvec2 alpha, beta;  // The bits of a Sum.
  Operand a, b;
  Matrix c, d, bias;
  uint m, n, k, batch;
  uint k_per_split;
} arguments;

const uint input_size = SIZE_OF(input_type);
const uint output_size = SIZE_OF(output_type);

// Sum is the type of the accumulators, and a Quad is four neighbours in a row.
#if defined(SUM_F64)
#define Sum double
#define Quad dvec4
#define multiply_add fma
Sum decode(const uint type, uvec2 bits) { return packDouble2x32(bits); }
uvec2 encode(const uint type, Sum value) { return unpackDouble2x32(value); }
#elif defined(SUM_I32)
#define Sum int
#define Quad ivec4
#define multiply_add(a, b, c) ((a) * (b) + (c))
Sum decode(const uint type, uvec2 bits) {
  return type == I8 ? bitfieldExtract(int(bits.x), 0, 8) : int(bits.x);
}
uvec2 encode(const uint type, Sum value) { return uvec2(value, 0); }
#else
#define Sum float
#define Quad vec4
#define multiply_add fma
Sum decode(const uint type, uvec2 bits) {
  if (type == F16) return unpackHalf2x16(bits.x).x;
  return uintBitsToFloat(type == BF16 ? bits.x << 16 : bits.x);
}

#if defined(ROUNDS_F16_TO_EVEN)
uint encode_f16(float value) { return packFloat2x16(f16vec2(value, 0)); }
#else
// Vulkan lets a conversion to f16 round either way, so this rounds first, to nearest even: adding
// a power of two that is 2^13 times as large pushes the surplus bits out.
uint encode_f16(float value) {
  const uint bits = floatBitsToUint(value), magnitude = bits & 0x7fffffff;
  const float large = uintBitsToFloat(max(bits & 0x7f800000, 113u << 23) + (13u << 23));
  precise const float rounded = (abs(value) + large) - large;
  const uint special = magnitude > 0x7f800000 ? 0x7fff : 0x7c00;
  const bool finite = magnitude < floatBitsToUint(65520.0);
  return ((bits >> 16) & 0x8000) | (finite ? packHalf2x16(vec2(rounded, 0)) : special);
}
#endif

uvec2 encode(const uint type, Sum value) {
  const uint bits = floatBitsToUint(value);
  if (type == F32) return uvec2(bits, 0);
  if (type == F16) return uvec2(encode_f16(value), 0);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return uvec2(is_nan ? 0x7fff : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16, 0);
}
#endif

uint encode_pair(const uint type, Sum low, Sum high) {
#if defined(ROUNDS_F16_TO_EVEN)
  if (type == F16) return packFloat2x16(f16vec2(low, high));
#endif
  return encode(type, low).x | encode(type, high).x << 16;
}

// A cube's work: one tile of one matrix of the batch, over one part of K.
struct Block {
  uint batch;
  uint output_batch;  // Each part of K has an output matrix of its own.
  uint row, column;
  uint k_begin, k_end;
};

// Most quotients below are zero, and a short product would notice their divisions.
uint quotient(uint a, uint b) {
  [[dont_flatten]] if (a < b) return 0;
  return a / b;
}

// False for a cube that has no work. Cubes walk bands of rows column by column, so that those
// that run together share their operands in the cache.
bool find_block(out Block block) {
  const uint tiles_m = divide_up(arguments.m, tile_m), tiles_n = divide_up(arguments.n, tile_n);
  if (tiles_m == 1 && cube_index() < tiles_n) {
    block = Block(0, 0, 0, cube_index() * tile_n, 0, min(arguments.k_per_split, arguments.k));
    return true;
  }
  const uint splits = quotient(arguments.k - 1, arguments.k_per_split) + 1;
  block.output_batch = quotient(cube_index(), tiles_m * tiles_n);
  block.batch = quotient(block.output_batch, splits);
  block.k_begin = (block.output_batch - block.batch * splits) * arguments.k_per_split;
  block.k_end = min(block.k_begin + arguments.k_per_split, arguments.k);

  const uint tile = cube_index() - block.output_batch * tiles_m * tiles_n;
  const uint band_height = min(divide_up(2048, tile_m), tiles_m);
  const uint band_start = quotient(tile, band_height * tiles_n) * band_height;
  const uint height = min(band_height, tiles_m - band_start);
  const uint in_band = tile - band_start * tiles_n;
  block.row = (band_start + in_band % height) * tile_m;
  block.column = in_band / height * tile_n;
  return block.batch < arguments.batch;
}

bool is_whole(Block block) {
  return block.row + tile_m <= arguments.m && block.column + tile_n <= arguments.n;
}

// Element types, and their bits in memory. A type is a specialization constant wherever it is
// passed, so every branch on one folds away.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

const uint F32 = 0, F16 = 1, BF16 = 2, F64 = 3, E4M3 = 4, I8 = 5, I32 = 6;

// A macro, because array sizes depend on it.
#define SIZE_OF(type) \
  ((type) == F64 ? 8u : (type) == F32 || (type) == I32 ? 4u : (type) >= E4M3 ? 1u : 2u)

layout(buffer_reference, buffer_reference_align = 1) buffer Bytes1 { uint8_t bits; };
layout(buffer_reference, buffer_reference_align = 2) buffer Bytes2 { uint16_t bits; };
layout(buffer_reference, buffer_reference_align = 4) buffer Bytes4 { uint bits; };
layout(buffer_reference, buffer_reference_align = 8) buffer Bytes8 { uvec2 bits; };
layout(buffer_reference, buffer_reference_align = 16) buffer Bytes16 { uvec4 bits; };

// An element's bits travel in the low end of two words.
uvec2 load_bits(const uint size, uint64_t address) {
  if (size == 1) return uvec2(uint(Bytes1(address).bits), 0);
  if (size == 2) return uvec2(uint(Bytes2(address).bits), 0);
  if (size == 4) return uvec2(Bytes4(address).bits, 0);
  return Bytes8(address).bits;
}

void store_bits(const uint size, uint64_t address, uvec2 bits) {
  if (size == 1) Bytes1(address).bits = uint8_t(bits.x);
  if (size == 2) Bytes2(address).bits = uint16_t(bits.x);
  if (size == 4) Bytes4(address).bits = bits.x;
  if (size == 8) Bytes8(address).bits = bits;
}

uint divide_up(uint a, uint b) { return (a + b - 1) / b; }

// As CubeCountSelection counts. It may lie past the last cube that has work.
uint cube_index() {
  return gl_WorkGroupID.x +
         gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z);
}

// Strided copies, conversions and fills. Conversions use integers alone, by way of an f64's bits,
// so they round alike on every device and need no f64 arithmetic.
#version 460
#include "elements.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint elements_per_unit = 1;
layout(constant_id = 2) const uint destination_type = F32;
layout(constant_id = 3) const uint source_type = F32;
layout(constant_id = 4) const bool is_fill = false;

layout(push_constant) uniform Arguments {
  uint64_t destination;
  uint64_t source;  // Of a fill, the bits.
  uint count;
  uint rank;
  uint shape[8];
  uint destination_strides[8];
  uint source_strides[8];
};

const uint64_t infinity = 0x7fful << 52;
const uint64_t hidden_bit = 1ul << 52;

bool is_integer(const uint type) { return type == I8 || type == I32; }
int mantissa_bits(const uint type) {
  return type == F32 ? 23 : type == F16 ? 10 : type == BF16 ? 7 : 3;
}

int exponent_bias(const uint type) { return type == F16 ? 15 : type == E4M3 ? 7 : 127; }
uint sign_bit(const uint type) { return 1u << (8 * SIZE_OF(type) - 1); }

// The bits of the largest finite value. e4m3 has no infinity, and one NaN.
uint largest(const uint type) {
  return type == E4M3 ? 0x7e : sign_bit(type) - (1u << mantissa_bits(type)) - 1;
}

// The f64 whose value is significand * 2^exponent.
uint64_t compose(uint significand, int exponent) {
  if (significand == 0) return 0;
  const int top = findMSB(significand);
  return (uint64_t(exponent + top + 1022) << 52) + (uint64_t(significand) << (52 - top));
}

uint64_t widen(const uint type, uvec2 bits) {
  if (type == F64) return packUint2x32(bits);
  const bool negative = (bits.x & sign_bit(type)) != 0;
  const uint64_t sign = negative ? 1ul << 63 : 0ul;
  if (is_integer(type)) return sign | compose(negative ? 2 * sign_bit(type) - bits.x : bits.x, 0);

  const uint magnitude = bits.x & (sign_bit(type) - 1);
  if (magnitude > largest(type)) {
    const bool is_nan = type == E4M3 || magnitude > largest(type) + 1;
    return sign | infinity | (is_nan ? hidden_bit >> 1 : 0ul);
  }
  const int exponent = max(int(magnitude >> mantissa_bits(type)), 1);
  const uint significand = magnitude - (uint(exponent - 1) << mantissa_bits(type));
  return sign | compose(significand, exponent - exponent_bias(type) - mantissa_bits(type));
}

uvec2 narrow(const uint type, uint64_t value) {
  if (type == F64) return unpackUint2x32(value);
  const bool negative = value >> 63 != 0;
  const bool is_nan = (value & ~(1ul << 63)) > infinity;
  const int exponent = int(uint(value >> 52) & 0x7ff) - 1023;
  const uint64_t significand = (value & (hidden_bit - 1)) | hidden_bit;

  if (is_integer(type)) {
    const uint whole = uint(significand >> (52 - clamp(exponent, -1, 31)));
    const uint limited = is_nan ? 0 : min(whole, sign_bit(type) - (negative ? 0 : 1));
    return uvec2(negative ? 0 - limited : limited, 0);
  }
  const uint sign = negative ? sign_bit(type) : 0;
  if (is_nan) return uvec2(sign | (sign_bit(type) - 1), 0);
  const int biased = min(exponent + exponent_bias(type), 255);
  const int dropped = min(52 - mantissa_bits(type) + max(1 - biased, 0), 54);
  const uint64_t odd = (significand >> dropped) & 1;
  const uint rounded = uint((significand + (1ul << (dropped - 1)) - 1 + odd) >> dropped);
  // The hidden bit, and any carry out of the rounding, add themselves to the exponent.
  const uint magnitude = (uint(max(biased - 1, 0)) << mantissa_bits(type)) + rounded;
  return uvec2(sign | min(magnitude, largest(type) + (type == E4M3 ? 0 : 1)), 0);
}

void move_element(uint index) {
  uint to = 0, from = 0;
  for (uint axis = rank - 1; axis > 0; --axis) {
    const uint position = index % shape[axis];
    index /= shape[axis];
    to += position * destination_strides[axis];
    from += position * source_strides[axis];
  }
  to += index * destination_strides[0];
  from += index * source_strides[0];

  uvec2 bits = unpackUint2x32(source);
  if (!is_fill) {
    bits = load_bits(SIZE_OF(source_type), source + uint64_t(from) * SIZE_OF(source_type));
    if (source_type != destination_type) bits = narrow(destination_type, widen(source_type, bits));
  }
  const uint size = SIZE_OF(destination_type);
  store_bits(size, destination + uint64_t(to) * size, bits);
}

void main() {
  const uint span = elements_per_unit * gl_WorkGroupSize.x;
  const uint end = min(count, (cube_index() + 1) * span);
  for (uint i = cube_index() * span + gl_LocalInvocationIndex; i < end; i += gl_WorkGroupSize.x) {
    move_element(i);
  }
}

// From sums to D: activation(alpha * sum + beta * C + bias), rounded once.
#include "activation.glsl"

// `which` is always one of these constants.
const uint C = 0, D = 1, BIAS = 2;

uint64_t element_address(const uint which, uint batch, uint row, uint column) {
  const Matrix matrix = which == C ? arguments.c : which == D ? arguments.d : arguments.bias;
  const uvec3 high = which == C   ? uvec3(c_batch_high, c_row_high, c_column_high)
                     : which == D ? uvec3(d_batch_high, d_row_high, d_column_high)
                                  : uvec3(bias_batch_high, bias_row_high, bias_column_high);
  const uint64_t offset = batch * wide_stride(matrix.batch_stride, high.x) +
                          row * wide_stride(matrix.row_stride, high.y) +
                          column * wide_stride(matrix.column_stride, high.z);
  return packUint2x32(uvec2(matrix.address_low, matrix.address_high)) + offset * output_size;
}

Sum load_addend(const uint which, uint batch, uint row, uint column) {
  return decode(output_type, load_bits(output_size, element_address(which, batch, row, column)));
}

// `finish`, `finish_quad` and `write_quad` need their elements to lie inside the matrix.
Sum finish(uint batch, uint row, uint column, Sum sum) {
  Sum value = decode(F32, arguments.alpha) * sum;
  if (has_c) {
    const Sum c = load_addend(C, batch, row, column);
    value = multiply_add(decode(F32, arguments.beta), c, value);
  }
  if (has_bias) value += load_addend(BIAS, batch, row, column);
  return activate(value);
}

Quad finish_quad(uint batch, uint row, uint column, Quad sums) {
  [[unroll]] for (uint i = 0; i < 4; ++i) sums[i] = finish(batch, row, column + i, sums[i]);
  return sums;
}

// D is aligned, and `column` is a multiple of four.
void write_quad(uint batch, uint row, uint column, Quad values) {
  const uint64_t address =
      element_address(D, batch, row, 0) + uint64_t(column) * output_size;
  if (output_size == 2) {
    Bytes8(address).bits = uvec2(encode_pair(output_type, values.x, values.y),
                                 encode_pair(output_type, values.z, values.w));
    return;
  }
  uvec2 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) bits[i] = encode(output_type, values[i]);
  if (output_size == 4) {
    Bytes16(address).bits = uvec4(bits[0].x, bits[1].x, bits[2].x, bits[3].x);
  } else {
    Bytes16(address).bits = uvec4(bits[0], bits[1]);
    Bytes16(address + 16).bits = uvec4(bits[2], bits[3]);
  }
}

// This and `store_quad` drop what lies outside the matrix.
void store_element(uint batch, uint row, uint column, Sum sum) {
  if (row >= arguments.m || column >= arguments.n) return;
  store_bits(output_size, element_address(D, batch, row, column),
             encode(output_type, finish(batch, row, column, sum)));
}

void store_quad(uint batch, uint row, uint column, Quad sums) {
  if (row >= arguments.m || column >= arguments.n) return;
  if (d_aligned && column + 4 <= arguments.n) {
    write_quad(batch, row, column, finish_quad(batch, row, column, sums));
    return;
  }
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
    store_element(batch, row, column + i, sums.x);
    sums = sums.yzwx;
  }
}

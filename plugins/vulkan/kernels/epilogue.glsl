// From sums to D: activation(alpha * sum + beta * C + bias), rounded once.
#include "activation.glsl"

bool is_present(Matrix matrix) { return (matrix.address_low | matrix.address_high) != 0; }

uint64_t element_address(Matrix matrix, uint batch, uint row, uint column) {
  const uint64_t offset = uint64_t(batch) * matrix.batch_stride +
                          uint64_t(row) * matrix.row_stride +
                          uint64_t(column) * matrix.column_stride;
  return packUint2x32(uvec2(matrix.address_low, matrix.address_high)) + offset * output_size;
}

Sum load_addend(Matrix matrix, uint batch, uint row, uint column) {
  return decode(output_type, load_bits(output_size, element_address(matrix, batch, row, column)));
}

// For an element inside the matrix.
Sum finish(uint batch, uint row, uint column, Sum sum) {
  Sum value = decode(F32, arguments.alpha) * sum;
  if (has_addends) {
    if (is_present(arguments.c)) {
      const Sum c = load_addend(arguments.c, batch, row, column);
      value = multiply_add(decode(F32, arguments.beta), c, value);
    }
    if (is_present(arguments.bias)) value += load_addend(arguments.bias, batch, row, column);
  }
  return activate(value);
}

// This and store_quad drop what lies outside the matrix.
void store_element(uint batch, uint row, uint column, Sum sum) {
  if (row >= arguments.m || column >= arguments.n) return;
  store_bits(output_size, element_address(arguments.d, batch, row, column),
             encode(output_type, finish(batch, row, column, sum)));
}

// `column` is a multiple of four.
void store_quad(uint batch, uint row, uint column, Quad sums) {
  if (!d_aligned || row >= arguments.m || column + 4 > arguments.n) {
    [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
      store_element(batch, row, column + i, sums.x);
      sums = sums.yzwx;
    }
    return;
  }
  uvec2 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    bits[i] = encode(output_type, finish(batch, row, column + i, sums[i]));
  }
  const uint64_t address = element_address(arguments.d, batch, row, column);
  if (output_size == 2) {
    Bytes8(address).bits = uvec2(bits[0].x | bits[1].x << 16, bits[2].x | bits[3].x << 16);
  } else if (output_size == 4) {
    Bytes16(address).bits = uvec4(bits[0].x, bits[1].x, bits[2].x, bits[3].x);
  } else {
    Bytes16(address).bits = uvec4(bits[0], bits[1]);
    Bytes16(address + 16).bits = uvec4(bits[2], bits[3]);
  }
}

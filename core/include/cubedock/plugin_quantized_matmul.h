/* Products with quantised weights, and with experts. See plugin_operation.h.
 *
 *   D = activation(alpha * (x times the transposed weights) + beta * C + bias)
 *
 * A line is a row of x and of D, and has an outer and an inner index. Without experts, the outer
 * index picks the matrix of weights. With them, a line's expert picks the matrix and the row of
 * the bias, and a line whose expert is out of range gets zeros. The problem's type is that of x. */
#ifndef CUBEDOCK_PLUGIN_QUANTIZED_MATMUL_H
#define CUBEDOCK_PLUGIN_QUANTIZED_MATMUL_H

/* NOLINTBEGIN: this header is C. */
#include <cubedock/plugin_operation.h>

#define CUBEDOCK_EXTENSION_QUANTIZED_MATMUL "cubedock.quantized_matmul"

/* The operands. D, x, C, the bias and plain weights are each f32, f16 or bf16. */
enum {
  CUBEDOCK_QUANTIZED_D = 0,       /* [outer, inner, n] */
  CUBEDOCK_QUANTIZED_X = 1,       /* [outer, inner, k] */
  CUBEDOCK_QUANTIZED_WEIGHTS = 2, /* [matrices, n, k], or u8 [matrices, groups, a group's bytes] */
  CUBEDOCK_QUANTIZED_C = 3,       /* optional, and shaped like D, which it may be exactly */
  CUBEDOCK_QUANTIZED_BIAS = 4,    /* optional: shaped like D, or with experts [matrices, 1, n] */
  CUBEDOCK_QUANTIZED_EXPERTS = 5, /* optional: [outer, inner], of any integer type */
  CUBEDOCK_QUANTIZED_OPERAND_COUNT = 6
};

/* The scalars, which are real. */
enum { CUBEDOCK_QUANTIZED_ALPHA = 0, CUBEDOCK_QUANTIZED_BETA = 1 };

/* docs/quantized.md describes the formats, and what each precision lets a kernel round. */
enum {
  CUBEDOCK_FORMAT_Q4_0 = 0,
  CUBEDOCK_FORMAT_Q4_1 = 1,
  CUBEDOCK_FORMAT_Q5_0 = 2,
  CUBEDOCK_FORMAT_Q5_1 = 3,
  CUBEDOCK_FORMAT_Q8_0 = 4,
  CUBEDOCK_FORMAT_Q4_K = 5,
  CUBEDOCK_FORMAT_Q5_K = 6,
  CUBEDOCK_FORMAT_Q6_K = 7,
  CUBEDOCK_FORMAT_MXFP4 = 8,
  CUBEDOCK_FORMAT_INT4_G32 = 9,
  CUBEDOCK_FORMAT_INT4_G64 = 10,
  CUBEDOCK_FORMAT_INT4_G128 = 11
};

enum {
  CUBEDOCK_ROUNDING_FULL = 0,
  CUBEDOCK_ROUNDING_BF16 = 1,
  CUBEDOCK_ROUNDING_F16 = 2,
  CUBEDOCK_ROUNDING_INT8 = 3
};

/* The first three apply where the weights are u8. With one row in a group, they are plain blocks.
 *
 * Otherwise a block is a body, which is the most whole pieces of 16 bytes that it holds, and a head
 * of the bytes that are left: the last two of Q6_K, and the first of any other format. A group's
 * memory is one block of all its rows after the other. Within that, the rows take turns with a
 * chunk of their bodies, and then with two bytes of their heads, or the one byte of MXFP4's. */
typedef struct cubedock_quantized_matmul_settings {
  uint64_t struct_size;
  uint32_t format; /* CUBEDOCK_FORMAT_* */
  uint32_t group_rows;
  uint32_t chunk_size; /* in bytes */
  uint32_t activation; /* CUBEDOCK_ACTIVATION_* */
  uint64_t precision;  /* CUBEDOCK_ROUNDING_* */
} cubedock_quantized_matmul_settings;
/* NOLINTEND */

#endif

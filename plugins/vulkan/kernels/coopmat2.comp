// Matmul on NV_cooperative_matrix2: a whole cube holds one matrix, and the driver stages its
// loads. A and B are aligned.
#version 460
#extension GL_NV_cooperative_matrix2 : require
#include "matrix_types.glsl"
#include "matmul.glsl"
#include "epilogue.glsl"
#include "operands.glsl"

#define Left coopmat<Input, gl_ScopeWorkgroup, tile_m, tile_k, gl_MatrixUseA>
#define Right coopmat<Input, gl_ScopeWorkgroup, tile_k, tile_n, gl_MatrixUseB>
#define Tile(type) coopmat<type, gl_ScopeWorkgroup, tile_m, tile_n, gl_MatrixUseAccumulator>
#define Unchecked tensorLayoutNV<2>
#define Clamped tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV>

layout(buffer_reference, buffer_reference_align = 16) buffer Tensor { uvec4 chunks[]; };

Block block;
Tile(Sum) sums;

// Tensor indices have 32 bits, so each operand's tensor starts at the block.
Tensor tensor_of(const uint side) {
  const uint across = side == A ? block.row : block.column;
  return Tensor(operand_address(side, block.batch, across, block.k_begin));
}

uvec2 oriented(const uint side, uint across, uint k) {
  return is_k_major(side) ? uvec2(across, k) : uvec2(k, across);
}

// This changes no stride that matters. A single line gets one that is valid, and the mask lets
// the compiler prove that accesses are aligned.
uint tensor_stride(uint stride, uint line_length, const uint per_chunk) {
  return max(stride, line_length + per_chunk - 1) & ~(per_chunk - 1);
}

// Defines a function that adds one step's product, with loads of the given kind of layout.
#define DEFINE_STEP(name, Layout, blank)                                                           \
  Layout name##_slice(const uint side, uint k) {                                                   \
    const uint across = extent_of(side) - (side == A ? block.row : block.column);                  \
    const uvec2 size = oriented(side, across, block.k_end - block.k_begin);                        \
    const uvec2 start = oriented(side, 0, k);                                                      \
    const uvec2 span = oriented(side, side == A ? tile_m : tile_n, tile_k);                        \
    Layout whole = setTensorLayoutDimensionNV(blank, size.x, size.y);                              \
    const uint stride = tensor_stride(operand(side).line_stride, size.y, chunk_length);            \
    whole = setTensorLayoutStrideNV(whole, stride, 1);                                             \
    return sliceTensorLayoutNV(whole, start.x, span.x, start.y, span.y);                           \
  }                                                                                                \
  void name(uint step) {                                                                           \
    const tensorViewNV<2, false, 1, 0> transposed = createTensorViewNV(2, false, 1, 0);            \
    const Layout a = name##_slice(A, step * tile_k), b = name##_slice(B, step * tile_k);           \
    Tensor a_tensor = tensor_of(A), b_tensor = tensor_of(B);                                       \
    Left left;                                                                                     \
    Right right;                                                                                   \
    if (a_k_major) coopMatLoadTensorNV(left, a_tensor.chunks, 0, a);                               \
    else coopMatLoadTensorNV(left, a_tensor.chunks, 0, a, transposed);                             \
    if (b_k_major) coopMatLoadTensorNV(right, b_tensor.chunks, 0, b, transposed);                  \
    else coopMatLoadTensorNV(right, b_tensor.chunks, 0, b);                                        \
    sums = coopMatMulAdd(left, right, sums);                                                       \
  }

DEFINE_STEP(inner_step, Unchecked, createTensorLayoutNV(2))
DEFINE_STEP(edge_step, Clamped, createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV))

void multiply_block() {
  const uint depth = block.k_end - block.k_begin;
  uint step = 0;
  if (is_whole(block)) {
    // The driver overlaps loads with multiplies only within a stretch of unrolled steps.
    [[dont_unroll]] for (; (step + stages) * tile_k <= depth; step += stages) {
      [[unroll]] for (uint i = 0; i < stages; ++i) inner_step(step + i);
    }
    [[dont_unroll]] for (; (step + 1) * tile_k <= depth; ++step) inner_step(step);
  }
  [[dont_unroll]] for (; step * tile_k < depth; ++step) edge_step(step);
}

Sum store_one(const in uint row, const in uint column, const in Sum sum) {
  store_element(block.output_batch, block.row + row, block.column + column, sum);
  return sum;
}

// A matrix's conversion to bf16 may truncate, and no execution mode says otherwise.
#if defined(INPUT_BF16)
#define ROUNDED(value) decode(output_type, encode(output_type, value))
#else
#define ROUNDED(value) value
#endif

Sum finish_one(const in uint row, const in uint column, const in Sum sum) {
  return ROUNDED(finish(block.output_batch, min(block.row + row, arguments.m - 1),
                        min(block.column + column, arguments.n - 1), sum));
}

#define STORE_TILE(blank)                                                                          \
  {                                                                                                \
    const uint rows = arguments.m - block.row, columns = arguments.n - block.column;               \
    const uint stride = tensor_stride(arguments.d.row_stride, columns, 16 / output_size);          \
    Tensor d = Tensor(element_address(D, block.output_batch, block.row, block.column));            \
    if (output_size == 2) coopMatStoreTensorNV(Tile(Input)(sums), d.chunks, 0, SLICE(blank));      \
    else coopMatStoreTensorNV(sums, d.chunks, 0, SLICE(blank));                                    \
  }
#define SLICE(blank)                                                                               \
  sliceTensorLayoutNV(                                                                             \
      setTensorLayoutStrideNV(setTensorLayoutDimensionNV(blank, rows, columns), stride, 1),        \
      0, tile_m, 0, tile_n)

void store_block() {
  if (!d_aligned) {
    coopMatPerElementNV(sums, sums, store_one);
    return;
  }
  coopMatPerElementNV(sums, sums, finish_one);
  if (is_whole(block)) STORE_TILE(createTensorLayoutNV(2))
  else STORE_TILE(createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV))
}

void main() {
  if (!find_block(block)) return;
  sums = Tile(Sum)(0);
  multiply_block();
  store_block();
}

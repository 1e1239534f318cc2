// Has each unit say whether it holds the elements that fragment_order.glsl expects.
#version 460
#include "matrix_types.glsl"
#include "elements.glsl"
#include "fragment_order.glsl"

layout(local_size_x = 32) in;
layout(push_constant) uniform Arguments { uint64_t answers; };

// Lines of 16, in which each element is its own index.
shared Input inputs[256];
shared float outputs[256];

float expected(uint element) {
  const uint line = own_line() + element / 4 * 8;
  return line * 16 + element / 2 % 2 * 8 + own_pair() * 2 + element % 2;
}

void main() {
  for (uint i = gl_LocalInvocationIndex; i < 256; i += 32) {
    inputs[i] = Input(float(i));
    outputs[i] = i;
  }
  barrier();
  coopmat<Input, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> left;
  coopmat<Input, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB> right;
  coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> sums;
  coopMatLoad(sums, outputs, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(left, inputs, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(right, inputs, 0, 16, gl_CooperativeMatrixLayoutColumnMajor);

  bool agrees = left.length() == 8 && right.length() == 4 && sums.length() == 4;
  for (uint i = 0; agrees && i < 8; ++i) agrees = float(left[i]) == expected(i);
  for (uint i = 0; agrees && i < 4; ++i) agrees = float(right[i]) == expected(i);
  for (uint i = 0; agrees && i < 4; ++i) agrees = sums[i] == expected(i / 2 * 4 + i % 2);
  Bytes4(answers + 4 * gl_LocalInvocationIndex).bits = uint(agrees);
}

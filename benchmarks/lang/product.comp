#version 460
#pragma use_vulkan_memory_model
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
// The cube has eight planes. The factors move in chunks of eight elements.
layout(local_size_x_id = 0) in;
layout(binding = 0) restrict writeonly buffer C { float c[]; };
layout(binding = 1) restrict readonly buffer A { uvec4 a[]; };
layout(binding = 2) restrict readonly buffer B { uvec4 b[]; };
layout(push_constant) uniform Sizes { uint m, n, depth; };

#define Tile(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, use>
const int by_rows = gl_CooperativeMatrixLayoutRowMajor;
const uint left_pitch = 4 + 1, right_pitch = 16 + 1;
shared uvec4 left[128 * left_pitch], right[32 * right_pitch];

void main() {
  const uint top = gl_WorkGroupID.y * 128, first = gl_WorkGroupID.x * 128;
  const uint row = gl_SubgroupID / 4 * 64, column = gl_SubgroupID % 4 * 32;
  Tile(float, gl_MatrixUseAccumulator) sums[8];
  [[unroll]] for (uint i = 0; i < 8; ++i) sums[i] = Tile(float, gl_MatrixUseAccumulator)(0);

  for (uint k = 0; k < depth; k += 32) {
    [[unroll]] for (uint turn = 0; turn < 512; turn += gl_WorkGroupSize.x) {
      const uint i = turn + gl_LocalInvocationID.x;
      const uvec2 in_a = uvec2(top + i / 4, k / 8 + i % 4);
      const uvec2 in_b = uvec2(k + i / 16, first / 8 + i % 16);
      left[i / 4 * left_pitch + i % 4] =
          in_a.x < m && in_a.y < depth / 8 ? a[in_a.x * (depth / 8) + in_a.y] : uvec4(0);
      right[i / 16 * right_pitch + i % 16] =
          in_b.x < depth && in_b.y < n / 8 ? b[in_b.x * (n / 8) + in_b.y] : uvec4(0);
    }
    barrier();
    [[unroll]] for (uint step = 0; step < 32; step += 16) {
      Tile(float16_t, gl_MatrixUseB) across[2];
      [[unroll]] for (uint j = 0; j < 2; ++j) {
        coopMatLoad(across[j], right, step * right_pitch + column / 8 + 2 * j, right_pitch, by_rows);
      }
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        Tile(float16_t, gl_MatrixUseA) down;
        coopMatLoad(down, left, (row + 16 * i) * left_pitch + step / 8, left_pitch, by_rows);
        [[unroll]] for (uint j = 0; j < 2; ++j) {
          sums[2 * i + j] = coopMatMulAdd(down, across[j], sums[2 * i + j]);
        }
      }
    }
    barrier();
  }

  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const uint y = top + row + i / 2 * 16, x = first + column + i % 2 * 16;
    if (y < m && x < n) coopMatStore(sums[i], c, y * n + x, n, by_rows);
  }
}

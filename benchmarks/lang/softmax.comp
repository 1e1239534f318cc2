#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) restrict writeonly buffer Y { float y[]; };
layout(binding = 1) restrict readonly buffer X { float x[]; };
layout(push_constant) uniform Sizes { uint rows, columns; };

// One of each for a plane. A plane has at least 8 units.
shared float tops[32], totals[32];

void main() {
  const uint start = gl_WorkGroupID.x * columns, first = gl_LocalInvocationID.x;
  const float lowest = uintBitsToFloat(0xff800000u);

  float top = lowest;
  for (uint j = first; j < columns; j += 256) top = max(top, x[start + j]);
  top = subgroupMax(top);
  if (subgroupElect()) tops[gl_SubgroupID] = top;
  barrier();
  for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize) {
    top = max(top, tops[i]);
  }
  top = subgroupMax(top);

  float total = 0;
  for (uint j = first; j < columns; j += 256) total += exp(x[start + j] - top);
  total = subgroupAdd(total);
  if (subgroupElect()) totals[gl_SubgroupID] = total;
  barrier();
  total = 0;
  for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize) {
    total += totals[i];
  }
  total = subgroupAdd(total);

  for (uint j = first; j < columns; j += 256) y[start + j] = exp(x[start + j] - top) / total;
}

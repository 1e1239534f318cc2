#version 460
layout(local_size_x = 256) in;
layout(binding = 0) restrict buffer Counts { int counts[]; };
layout(binding = 1) restrict readonly buffer X { int x[]; };
layout(push_constant) uniform Sizes { uint count; };

shared int bins[256];

void main() {
  const uint unit = gl_LocalInvocationID.x;
  bins[unit] = 0;
  barrier();
  for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 256) {
    atomicAdd(bins[x[i]], 1);
  }
  barrier();
  atomicAdd(counts[unit], bins[unit]);
}

#version 460
layout(local_size_x = 256) in;
layout(binding = 0) restrict buffer Y { float y[]; };
layout(binding = 1) restrict readonly buffer X { float x[]; };
layout(push_constant) uniform Sizes { uint count; };

void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i < count) y[i] += 0.5 * x[i];
}

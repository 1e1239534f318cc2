#version 460
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) restrict writeonly buffer Y { float y[]; };
layout(binding = 1) restrict readonly buffer X { float x[]; };
layout(push_constant) uniform Sizes { uint rows, columns; };

shared float tile[32][33];

void main() {
  const uint top = gl_WorkGroupID.y * 32, left = gl_WorkGroupID.x * 32;
  const uint across = gl_LocalInvocationID.x, down = gl_LocalInvocationID.y;
  [[unroll]] for (uint i = 0; i < 32; i += 8) {
    const uint row = top + down + i, column = left + across;
    tile[down + i][across] = row < rows && column < columns ? x[row * columns + column] : 0;
  }
  barrier();
  [[unroll]] for (uint i = 0; i < 32; i += 8) {
    const uint column = left + down + i, row = top + across;
    if (row < rows && column < columns) y[column * rows + row] = tile[across][down + i];
  }
}

#version 450
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(binding = 0) buffer Values { float values[]; };
layout(push_constant) uniform Arguments { float factor; };

void main() { values[gl_LocalInvocationIndex] *= factor; }

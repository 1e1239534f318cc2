// One kernel in each format that the suite knows. A cube reverses its words through shared memory:
//
//   output[unit] = 3 * input[units - 1 - unit] + addend + x + 16 * y + 256 * z
//
// where x, y and z are the cube's position. A source needs the macro FACTOR and a header.
#pragma once

#include <cubedock/cube.h>

extern "C" void reverse(const cubedock_cube* cube);
extern "C" const char shared_object_start[], shared_object_end[];

namespace cubedock::conform::sources {

inline constexpr auto header_name = "place.h";
inline constexpr auto header = "#define PLACE(p) (p.x + 16 * p.y + 256 * p.z)\n";

/// For the end of generated C.
inline constexpr auto needs_macro_and_header = R"(
#include "place.h"
#if FACTOR != 3 || !defined(PLACE)
#error the source lacks its macro or its header
#endif
)";

/// It is HIP too.
inline constexpr auto cuda = R"(
#include "place.h"
extern "C" __global__ void reverse(unsigned* output, const unsigned* input, unsigned addend) {
  extern __shared__ unsigned staged[];
  const unsigned units = blockDim.x * blockDim.y * blockDim.z;
  const unsigned unit = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const unsigned cube = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  staged[unit] = input[cube * units + unit];
  __syncthreads();
  output[cube * units + unit] = FACTOR * staged[units - 1 - unit] + addend + PLACE(blockIdx);
}
)";

inline constexpr auto glsl = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_GOOGLE_include_directive : require
#include "place.h"
layout(local_size_x = 8, local_size_y = 4, local_size_z = 2) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Arguments { Words target; Words source; uint addend; };
const uint units = 64;
shared uint staged[units];
void main() {
  const uvec3 position = gl_WorkGroupID, count = gl_NumWorkGroups;
  const uint unit = gl_LocalInvocationIndex;
  const uint cube = position.x + count.x * (position.y + count.y * position.z);
  staged[unit] = source.at[cube * units + unit];
  barrier();
  target.at[cube * units + unit] = FACTOR * staged[units - 1 - unit] + addend + PLACE(position);
}
)";

inline constexpr auto ptx = R"(
.version 7.0
.target sm_75
.address_size 64
.extern .shared .align 4 .b8 staged[];
.visible .entry reverse(.param .u64 output, .param .u64 input, .param .u32 addend) {
  .reg .u32 %x, %y, %z, %width, %height, %depth, %unit, %units, %index, %base, %slot, %word, %sum;
  .reg .u64 %address;
  mov.u32 %x, %tid.x;         mov.u32 %y, %tid.y;          mov.u32 %z, %tid.z;
  mov.u32 %width, %ntid.x;    mov.u32 %height, %ntid.y;    mov.u32 %depth, %ntid.z;
  mad.lo.u32 %unit, %z, %height, %y;
  mad.lo.u32 %unit, %unit, %width, %x;
  mul.lo.u32 %units, %width, %height;
  mul.lo.u32 %units, %units, %depth;

  mov.u32 %x, %ctaid.x;       mov.u32 %y, %ctaid.y;        mov.u32 %z, %ctaid.z;
  mov.u32 %width, %nctaid.x;  mov.u32 %height, %nctaid.y;
  mad.lo.u32 %index, %z, %height, %y;
  mad.lo.u32 %index, %index, %width, %x;
  mad.lo.u32 %index, %index, %units, %unit;

  ld.param.u64 %address, [input];
  mad.wide.u32 %address, %index, 4, %address;
  ld.u32 %word, [%address];
  mov.u32 %base, staged;
  mad.lo.u32 %slot, %unit, 4, %base;
  st.shared.u32 [%slot], %word;
  bar.sync 0;
  sub.u32 %slot, %units, %unit;
  mad.lo.u32 %slot, %slot, 4, %base;
  ld.shared.u32 %word, [%slot + -4];

  ld.param.u32 %sum, [addend];
  mad.lo.u32 %sum, %word, 3, %sum;
  add.u32 %sum, %sum, %x;
  mad.lo.u32 %sum, %y, 16, %sum;
  mad.lo.u32 %sum, %z, 256, %sum;
  ld.param.u64 %address, [output];
  mad.wide.u32 %address, %index, 4, %address;
  st.u32 [%address], %sum;
  ret;
}
)";

}  // namespace cubedock::conform::sources

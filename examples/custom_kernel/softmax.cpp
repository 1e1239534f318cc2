// A cube takes a row. Its units share the columns, and meet in shared memory.
#include "softmax.hpp"

#include <algorithm>
#include <cmath>
#include <span>

using namespace cubedock;

namespace {

constexpr const char* cuda_or_hip = R"(
template <class Join>
__device__ float across_cube(float value, Join join) {
  extern __shared__ float partial[];
  __syncthreads();
  partial[threadIdx.x] = value;
  for (unsigned step = blockDim.x / 2; __syncthreads(), step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] = value = join(value, partial[threadIdx.x + step]);
  }
  return partial[0];
}

extern "C" __global__ void softmax(float* matrix, unsigned columns, unsigned stride) {
  float* row = matrix + blockIdx.x * stride;
  float most = row[0], sum = 0;
  for (unsigned i = threadIdx.x; i < columns; i += blockDim.x) most = fmaxf(most, row[i]);
  most = across_cube(most, [](float a, float b) { return fmaxf(a, b); });
  for (unsigned i = threadIdx.x; i < columns; i += blockDim.x) sum += row[i] = expf(row[i] - most);
  sum = across_cube(sum, [](float a, float b) { return a + b; });
  for (unsigned i = threadIdx.x; i < columns; i += blockDim.x) row[i] /= sum;
}
)";

constexpr const char* glsl = R"(#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 3) const uint shared_bytes = 4;
layout(binding = 0) buffer Matrix { float matrix[]; };
layout(push_constant) uniform Scalars { uint columns; uint stride; };
shared float partial[shared_bytes / 4];

float across_cube(float value, bool adds) {
  const uint unit = gl_LocalInvocationID.x;
  barrier();
  partial[unit] = value;
  barrier();
  for (uint step = gl_WorkGroupSize.x / 2; step > 0; step /= 2) {
    if (unit < step) {
      const float other = partial[unit + step];
      partial[unit] = value = adds ? value + other : max(value, other);
    }
    barrier();
  }
  return partial[0];
}

void main() {
  const uint row = gl_WorkGroupID.x * stride, units = gl_WorkGroupSize.x;
  const uint first = row + gl_LocalInvocationID.x, end = row + columns;
  float most = matrix[row], sum = 0;
  for (uint i = first; i < end; i += units) most = max(most, matrix[i]);
  most = across_cube(most, false);
  for (uint i = first; i < end; i += units) sum += matrix[i] = exp(matrix[i] - most);
  sum = across_cube(sum, true);
  for (uint i = first; i < end; i += units) matrix[i] /= sum;
}
)";

/// On the host, one call does the work of a whole cube.
void on_host(const Cube& cube, float* matrix, std::uint32_t columns, std::uint32_t stride) {
  const std::span row{matrix + cube.index * stride, columns};
  const float most = std::ranges::max(row);
  float sum = 0;
  for (float& value : row) sum += value = std::exp(value - most);
  for (float& value : row) value /= sum;
}

Kernel load(const Device& device) {
  for (const std::string& format : device.code_formats()) {
    if (format == "cuda" || format == "hip")
      return Module{device, {format, cuda_or_hip}}.kernel("softmax");
    if (format == "glsl") return Module{device, {format, glsl}}.kernel("main");
  }
  return {device, "softmax", on_host};
}

}  // namespace

Softmax::Softmax(const Device& device) : kernel_(load(device)) {}

void Softmax::operator()(const Stream& stream, const Tensor& matrix) const {
  constexpr std::uint32_t units = 64;
  const auto rows = static_cast<std::uint32_t>(matrix.shape()[0]);
  const auto columns = static_cast<std::uint32_t>(matrix.shape()[1]);
  const auto stride = static_cast<std::uint32_t>(matrix.strides()[0]);
  launch(stream, kernel_,
         {.cube_count = {rows}, .cube_size = {units}, .shared_memory_size = units * sizeof(float)},
         writes(matrix), columns, stride);
}

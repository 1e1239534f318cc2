#include "kernels.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <atomic>

namespace cubedock::test {
namespace {

constexpr const char* cuda_source = R"(
extern "C" __global__ void axpy(float* y, const float* x, float a, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void count(int* counts, unsigned n) {
  const unsigned i = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  if (i < n) atomicAdd(&counts[i], 1);
}

extern "C" __global__ void reverse(float* values) {
  extern __shared__ float held[];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  held[threadIdx.x] = values[i];
  __syncthreads();
  values[i] = held[blockDim.x - 1 - threadIdx.x];
}
)";

constexpr const char* glsl_start = "#version 450\nlayout(local_size_x_id = 0) in;";

const Parameters glsl_bodies{{"axpy", R"(
layout(binding = 0) buffer Y { float y[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(push_constant) uniform Scalars { float a; uint n; };
void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i < n) y[i] += a * x[i];
}
)"},
                             {"count", R"(
layout(binding = 0) buffer Counts { int counts[]; };
layout(push_constant) uniform Scalars { uint n; };
void main() {
  const uvec3 at = gl_WorkGroupID;
  const uint i = at.x + gl_NumWorkGroups.x * (at.y + gl_NumWorkGroups.y * at.z);
  if (i < n) atomicAdd(counts[i], 1);
}
)"},
                             {"reverse", R"(
layout(binding = 0) buffer Values { float values[]; };
layout(constant_id = 3) const uint shared_bytes = 4;
shared float held[shared_bytes / 4];
void main() {
  held[gl_LocalInvocationID.x] = values[gl_GlobalInvocationID.x];
  barrier();
  values[gl_GlobalInvocationID.x] = held[gl_WorkGroupSize.x - 1 - gl_LocalInvocationID.x];
}
)"}};

template <class Function>
Kernel compiled_or(const Device& device, const std::string& name, Function function) {
  if (const std::optional<Code> code = source_of(device, name))
    return kernel_in(device, *code, name);
  if (std::ranges::count(device.code_formats(), "callable") == 0) {
    SKIP(device.id() << " takes no form of kernel that the tests have");
  }
  return {device, name, function};
}

}  // namespace

std::optional<Code> source_of(const Device& device, const std::string& name) {
  for (const std::string& format : device.code_formats()) {
    if (format == "cuda" || format == "hip") return Code{format, cuda_source, "test.cu"};
    if (format == "glsl") return Code{format, glsl_start + glsl_bodies.at(name), name + ".comp"};
  }
  return std::nullopt;
}

Kernel kernel_in(const Device& device, const Code& code, const std::string& name) {
  return Module{device, code}.kernel(code.format == "glsl" ? "main" : name);
}

Kernel axpy_kernel(const Device& device) {
  return compiled_or(
      device, "axpy", [](const Cube& cube, float* y, const float* x, float a, std::uint32_t n) {
        const std::uint64_t first = cube.index * cube.size[0];
        for (auto i = first; i < std::min<std::uint64_t>(first + cube.size[0], n); ++i)
          y[i] += a * x[i];
      });
}

Kernel count_kernel(const Device& device) {
  return compiled_or(device, "count", [](const Cube& cube, std::int32_t* counts, std::uint32_t n) {
    if (cube.index < n) ++std::atomic_ref{counts[cube.index]};
  });
}

Kernel reverse_kernel(const Device& device) {
  return compiled_or(device, "reverse", [](const Cube& cube, float* values) {
    auto* held = static_cast<float*>(cube.shared_memory);
    float* own = values + cube.index * cube.size[0];
    std::copy_n(own, cube.size[0], held);
    std::reverse_copy(held, held + cube.size[0], own);
  });
}

void axpy(const Stream& stream, const Kernel& kernel, const Tensor& y, const Tensor& x, float a) {
  const auto n = static_cast<std::uint32_t>(y.element_count());
  launch(stream, kernel, {.cube_count = {(n + 63) / 64}, .cube_size = {64}}, writes(y), reads(x), a,
         n);
}

}  // namespace cubedock::test

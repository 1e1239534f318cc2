// Gives each C++ block of the manual the names that it assumes, and checks what it computes.
// test_examples.py writes the blocks to files, builds this, and runs it once for each part.
#include <cubedock/cubedock.hpp>
#include <cubedock/lang.hpp>
#ifdef WITH_MPI
#include <cubedock/mpi.hpp>
#endif
#if __has_include(<vulkan/vulkan.h>)
#include <vulkan/vulkan.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

namespace readme {
#include "README.1.cpp"
}

namespace language {
#include "language.1.cpp"
}

#ifdef WITH_MPI
namespace sharded {
#include "mpi.1.cpp"
}
#endif

namespace {

using namespace cubedock;

void require(bool holds, std::source_location place = std::source_location::current()) {
  if (!holds) throw std::runtime_error("a wrong result on line " + std::to_string(place.line()));
}

Tensor filled(const Stream& stream, const Shape& shape, double value) {
  Tensor tensor = stream.allocate(DType::F32, shape);
  stream.fill(tensor, value);
  return tensor;
}

bool is_all(const Stream& stream, const Tensor& tensor, float expected) {
  return std::ranges::all_of(stream.download<float>(tensor),
                             [&](float value) { return std::abs(value - expected) < 1e-4F; });
}

void set_a_limit() {
#include "configuration.1.cpp"
  require(runtime.device().memory_usage().limit < runtime.device().info().memory_size);
}

void multiply_matrices(const Stream& stream) {
  const Tensor x = filled(stream, {2, 3}, 1), weights = filled(stream, {4, 3}, 0.5);
  const Tensor bias = filled(stream, {4}, -0.5), sum = filled(stream, {2, 2}, 10);
  const Tensor a = x, b = x.transposed();
#include "matmul.1.cpp"
  require(is_all(stream, y, 0.84134F) && is_all(stream, sum, 13));
}

void normalize(const Stream& stream) {
  const Tensor x = filled(stream, {2, 4}, 3);
#include "operations.1.cpp"
  require(is_all(stream, chances, 0.25F) && is_all(stream, x, 2));
  require(stream.download_as<int>(best) == std::vector{0, 0});
}

void fuse_a_gate(const Stream& stream) {
  const Tensor x = filled(stream, {5}, 1);
#include "operations.2.cpp"
  require(is_all(stream, gated, 1.73106F) && is_all(stream, x, 1.26551F));
}

void record_a_graph(const Device& device, const Stream& stream) {
  const Tensor x = filled(stream, {2, 3}, 1), weights = filled(stream, {3, 4}, 2);
#include "kernels.2.cpp"
  require(is_all(stream, y, 6));
}

void launch_the_language(const Stream& stream) {
  require(language::main() == 0);
  const Tensor x = full(stream, {3, 100}, 7, DType::F16), y = empty(stream, {3, 100});
#include "language.2.cpp"
  require(is_all(stream, y, 0.1F));

  const Tensor bytes = full(stream, {5000}, 200, DType::U8);
#include "language.3.cpp"
  require(stream.download<int>(counts)[200] == 5000);

  const std::uint64_t count = 1030;
  const Tensor values = filled(stream, {count}, 3);
#include "language.4.cpp"
  require(is_all(stream, values, 1.5F));

  const std::uint64_t m = 20, n = 35;
  const Tensor a = full(stream, {m, 40}, 2, DType::F16), b = ones(stream, {40, n}, DType::F16);
  const Tensor c = empty(stream, {m, n});
#include "language.5.cpp"
  require(is_all(stream, c, 80));
}

void launch_a_shared_object(const Device& device, const Stream& stream) {
  const Tensor values = filled(stream, {5}, 2);
  const Kernel scale = Module{device, Code::load("cpu.1.c.so")}.kernel("scale");
  launch(stream, scale, {.cube_count = {5}}, writes(values), 3.0F);
  require(is_all(stream, values, 6));
}

void launch_glsl(const Device& device, const Stream& stream) {
  const std::uint32_t n = 1000, cubes = 4;
  const Tensor x = filled(stream, {n}, 3), y = filled(stream, {n}, 1);
  const Kernel axpy = Module{device, Code::load("vulkan.1.glsl")}.kernel("main");
#include "vulkan.1.cpp"
  require(is_all(stream, y, 7));
}

#if __has_include(<vulkan/vulkan.h>)
/// Only compiled: tests/vulkan submits work in this way.
template <class = void>
void submit(const Stream& stream, const Tensor& tensor, VkDevice device, VkQueue queue,
            const VkSubmitInfo& work, VkFence fence) {
#include "vulkan.2.cpp"
}
#endif

void launch_cuda(const Device& device, const Stream& stream) {
  const Tensor x = filled(stream, {1000}, 3), y = filled(stream, {1000}, 1);
#include "kernels.1.cpp"
  require(is_all(stream, y, 7));
}

void share_with_cuda(const Device& device, const Stream& theirs) {
  const Tensor memory = filled(theirs, {64 * 64}, 1);
  void* const their_stream = native_stream(theirs);
  void* const their_pointer = native_buffer(memory).pointer;
  bool called = false;
  const auto their_kernel = [&](void*, void* queue) { called = queue == their_stream; };
#include "interop.1.cpp"
  require(called && is_all(stream, y, 64));
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string part = arguments[1];
#ifdef WITH_MPI
  if (part == "mpi") return sharded::main();
#endif
  require(readme::main() == 0);
  const Device device = Runtime{}.device(part);
  const Stream stream = device.create_stream();
  launch_the_language(stream);
  if (part == "cpu") {
    set_a_limit();
    multiply_matrices(stream);
    normalize(stream);
    fuse_a_gate(stream);
    record_a_graph(device, stream);
    launch_a_shared_object(device, stream);
  } else if (part == "vulkan") {
    launch_glsl(device, stream);
  } else {
    launch_cuda(device, stream);
    share_with_cuda(device, stream);
  }
}

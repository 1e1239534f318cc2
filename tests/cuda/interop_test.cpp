// Memory, streams and contexts that are shared with plain CUDA code.
#include "cuda_hip/library.hpp"
#include "support.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <memory>

/// In plain.cu.
cudaError_t launch_add(void* stream, void* values, unsigned count, float addend);

namespace cubedock::test {
namespace {

constexpr unsigned side = 64, count = side * side;
constexpr std::size_t size = count * sizeof(float);

void succeed(int status) { REQUIRE(status == 0); }

std::shared_ptr<void> cuda_memory() {
  void* pointer = nullptr;
  succeed(cudaMalloc(&pointer, size));
  return {pointer, cudaFree};
}

std::shared_ptr<CUstream_st> cuda_stream() {
  cudaStream_t stream = nullptr;
  succeed(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

/// The program must start where there is no driver, so it does not link one.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const gpu::Library driver{"the driver", {"libcuda.so.1"}};
  succeed(driver.find<CUresult(Arguments...)>(name)(arguments...));
}

CUcontext current_context() {
  CUcontext context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

/// A context that is not the primary one, current while it lives.
std::shared_ptr<CUctx_st> private_context() {
  CUcontext context = nullptr;
  call_driver("cuCtxCreate_v2", &context, 0U, CUdevice{0});
  return {context, [](CUcontext made) { call_driver("cuCtxDestroy_v2", made); }};
}

TEST_CASE("CUDA code works on our buffer and our stream", "[interop]") {
  const Device device = open_card();
  const Stream stream = device.create_stream();
  const Tensor a = filled(stream, {side, side}, 1);
  void* const pointer = native_buffer(a).pointer;
  succeed(launch_add(native_stream(stream), pointer, count, 1));
  CHECK(holds_only(stream, matmul(stream, a, a), 2 * 2 * side));

  const auto add = [&](const Stream& into) {
    run_native(into, {writes(a)}, [&](void* on) { succeed(launch_add(on, pointer, count, 1)); });
  };
  add(stream);
  CHECK(holds_only(device.create_stream(), a, 3));

  const Graph graph = device.record(add);
  CHECK(holds_only(stream, a, 3));
  for (int replay = 0; replay < 2; ++replay) stream.replay(graph);
  CHECK(holds_only(stream, a, 5));
}

TEST_CASE("we work on CUDA code's buffers and its stream", "[interop]") {
  const Device device = open_card();
  const auto created = cuda_stream();
  const std::array<cudaStream_t, 3> kinds{created.get(), nullptr, cudaStreamLegacy};
  const cudaStream_t theirs = kinds[GENERATE(0, 1, 2)];
  const auto a = cuda_memory(), d = cuda_memory();
  std::atomic<int> released = 0;
  const auto wrap = [&](void* pointer) {
    return Tensor{wrap_buffer(device, {pointer, size}, [&] { ++released; }),
                  {DType::F32, {side, side}}};
  };
  std::vector<float> result(count);
  {
    const Stream stream = wrap_stream(device, theirs);
    const Tensor left = wrap(a.get()), product = wrap(d.get());
    CHECK(native_buffer(product).pointer == d.get());
    CHECK(native_stream(stream) == theirs);

    succeed(cudaMemsetAsync(a.get(), 0, size, theirs));
    succeed(launch_add(theirs, a.get(), count, 3));
    matmul_into(stream, product, left, left);
    succeed(launch_add(theirs, d.get(), count, 1));
    succeed(cudaMemcpyAsync(result.data(), d.get(), size, cudaMemcpyDefault, theirs));
    succeed(cudaStreamSynchronize(theirs));
  }
  CHECK(std::ranges::count(result, 3 * 3 * side + 1) == count);
  device.synchronize();
  CHECK(released == 2);
  // Both are still their owner's.
  succeed(launch_add(theirs, a.get(), count, 1));
  succeed(cudaStreamSynchronize(theirs));
}

TEST_CASE("only this device's memory and streams are wrapped", "[interop]") {
  const Device device = open_card();
  const auto check = [&](void* pointer, std::uint64_t bytes, const std::string& words) {
    check_refusal([&] { return wrap_buffer(device, {pointer, bytes}); }, words);
  };
  std::vector<float> ordinary(count);
  check(ordinary.data(), size, "device memory");
  void* pinned = nullptr;
  succeed(cudaMallocHost(&pinned, size));
  check(pinned, size, "host memory");
  succeed(cudaFreeHost(pinned));
  check(cuda_memory().get(), size + 4, "4 bytes past the end");

  const auto stream = cuda_stream();
  void* pooled = nullptr;
  succeed(cudaMallocAsync(&pooled, size, stream.get()));
  CHECK(wrap_buffer(device, {pooled, size}).size() == size);
  succeed(cudaFreeAsync(pooled, stream.get()));
  const Tensor mapped = filled(device.create_stream(), {4 << 20}, 1);
  CHECK(wrap_buffer(device, native_buffer(mapped)).size() == 16 << 20);

  check_refusal([&] { return wrap_stream(device, cudaStreamPerThread); }, "per-thread",
                ErrorCode::Unsupported);
  const auto context = private_context();
  check_refusal([&] { return wrap_stream(device, cuda_stream().get()); }, "another device");
}

TEST_CASE("the primary context is used, and the caller's is left as it was", "[interop]") {
  void* const used = native_device(open_card()).device;
  succeed(cudaSetDevice(0));
  CHECK(current_context() == used);

  call_driver("cuCtxSetCurrent", CUcontext{});
  const auto callers = GENERATE(false, true) ? private_context() : nullptr;
  {
    const Device device = open_card();
    CHECK(current_context() == callers.get());
    const Stream stream = wrap_stream(device, nullptr);
    const Tensor a = filled(stream, {side, side}, 1), d = filled(stream, {side, side}, 0);
    const Kernel idle = Module{device, {"cuda", "extern \"C\" __global__ void f() {}"}}.kernel("f");
    const auto issue = [&](const Stream& into) {
      launch(into, idle, {});
      matmul_into(into, d, a, a, {.beta = 1, .c = d, .precision = Precision::Tf32});
      check_refusal([&] { launch(into, idle, {}, 1); }, "arguments");
      CHECK(current_context() == callers.get());
    };
    issue(stream);
    issue(device.create_stream());
    stream.replay(device.record(issue));
    CHECK(holds_only(stream, d, 3 * side));
    CHECK(current_context() == callers.get());
  }
  CHECK(current_context() == callers.get());
}

}  // namespace
}  // namespace cubedock::test

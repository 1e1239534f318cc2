// What only the cuda backend's modules have: PTX, cubins, fatbins and dependent launches.
#include "cuda_hip/code/compiler.hpp"
#include "support.hpp"

#include <cuda_runtime_api.h>

#include <cstring>

extern "C" const char cubedock_image_plain[];

namespace cubedock::test {
namespace {

constexpr const char* ptx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry set(.param .u64 place, .param .f32 value) .reqntid 32, 1, 1 {
  .reg .u64 to;
  .reg .f32 x;
  ld.param.u64 to, [place];
  ld.param.f32 x, [value];
  st.f32 [to], x;
  ret;
}
)";

constexpr const char* source = R"(
#include <cuda_fp16.h>
extern "C" __global__ void __launch_bounds__(64) through_shared(float* y, unsigned last) {
  __shared__ volatile float declared[256];
  extern __shared__ volatile float asked_for[];
  declared[last % 256] = 3;
  asked_for[last] = 4;
  *y = declared[last % 256] + asked_for[last];
}

extern "C" __global__ void increment_late(__half* y, const __half* x, unsigned count) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const __half value = x[i];
  for (const long long start = clock64(); clock64() - start < 50'000;) {
  }
  if (i < count) y[i] = value + __half{1};
}
)";

std::string cubin_for(const Device& device) {
  cudaDeviceProp card{};
  REQUIRE(cudaGetDeviceProperties(&card, static_cast<int>(native_device(device).ordinal)) == 0);
  return gpu::compile_with_nvrtc({"cuda", "", source, {}, {}}, CUDART_VERSION / 1000,
                                 10 * card.major + card.minor);
}

std::string fatbin() {
  std::uint64_t size = 0;
  std::memcpy(&size, cubedock_image_plain + 8, sizeof size);
  return {cubedock_image_plain, 16 + size};
}

TEST_CASE("PTX, a cubin and a fatbin each run", "[modules]") {
  const Device device = open_card();
  const Stream stream = device.create_stream();
  const Tensor y = filled(stream, {1}, 0);
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : std::string_view{ptx}) {
    saved += letter == '\n' ? "\r\n" : std::string{letter};
  }
  launch(stream, Module{device, {"ptx", saved}}.kernel("set"), {.cube_size = {32}}, writes(y), 5.F);
  CHECK(holds_only(stream, y, 5));
  launch(stream, Module{device, {"cubin", cubin_for(device)}}.kernel("through_shared"),
         {.shared_memory_size = 4}, writes(y), 0U);
  CHECK(holds_only(stream, y, 7));
  launch(stream, Module{device, {"cubin", fatbin()}}.kernel("add_slowly"), {}, writes(y), 1U, 2.F);
  CHECK(holds_only(stream, y, 9));
}

TEST_CASE("code that is damaged or of another format is refused", "[modules]") {
  const Device device = open_card();
  const auto check = [&](const Code& code, const std::string& words) {
    check_refusal([&] { return Module{device, code}; }, words);
  };
  for (const std::string& binary : {cubin_for(device), fatbin()}) {
    check({"cubin", binary.substr(0, binary.size() / 2)}, "truncated");
    check({"ptx", binary}, "not PTX");
  }
  check({"cubin", ptx}, "not a cubin");
  check({"ptx", std::string{ptx} + "mistake"}, "line 12");
  check_refusal([&] { return Module{device, {"ptx", ptx}}.kernel("get"); }, "no kernel 'get'");
}

TEST_CASE("a launch is held to the kernel's own parameters and limits", "[modules]") {
  const Device device = open_card();
  const Stream direct = device.create_stream();
  const Kernel kernel = Module{device, {"cuda", source}}.kernel("through_shared");
  const Kernel of_one_size = Module{device, {"ptx", ptx}}.kernel("set");
  const std::uint64_t room = device.info().max_shared_memory_size - 1024;
  const Tensor y = filled(direct, {1}, 0);
  const auto issue = [&](const Stream& stream) {
    const auto check = [&](const std::string& words, const LaunchOptions& options, auto... rest) {
      check_refusal([&] { launch(stream, kernel, options, writes(y), rest...); }, words);
    };
    check("takes 2 arguments, not 1", {});
    check("argument 2 is a scalar of 8 bytes", {}, 0.0);
    check("argument 2 is a buffer", {}, reads(y));
    check("limit it to 64", {.cube_size = {13, 5}}, 0U);
    check("limit is " + std::to_string(room), {.shared_memory_size = room + 1}, 0U);
    check_refusal([&] { launch(stream, of_one_size, {.cube_size = {16}}, writes(y), 1.F); },
                  "another cube size");
    launch(stream, kernel, {.shared_memory_size = room}, writes(y), unsigned(room / 4 - 1));
  };
  SECTION("on a stream") { issue(direct); }
  SECTION("in a recording") { direct.replay(device.record(issue)); }
  CHECK(holds_only(direct, y, 7));
}

TEST_CASE("a user's kernel is ordered between products that start early", "[modules]") {
  constexpr unsigned side = 256, count = side * side, links = 40;
  const Device device = open_card();
  const Stream stream = device.create_stream();
  const Kernel increment = Module{device, {"cuda", source}}.kernel("increment_late");
  const Tensor x = stream.allocate(DType::F16, {side, side});
  const Tensor y = stream.allocate(DType::F16, {side, side});
  const Tensor mean = stream.allocate(DType::F16, {side, side});
  const Tensor result = stream.allocate(DType::F32, {side, side});
  stream.fill(mean, 1.0 / side);
  for (const MatmulVariant& variant :
       explain_matmul(device, y.layout(), x.layout(), mean.layout()).candidates) {
    INFO(variant.kernel);
    const auto issue = [&](const Stream& into) {
      into.fill(x, 0);
      for (unsigned link = 0; link < links; ++link) {
        matmul_into(into, y, x, mean, {.kernel = variant.kernel, .params = variant.params});
        launch(into, increment, {{count / 1024}, {1024}}, writes(x), reads(y), count);
      }
      into.copy(result, x);
    };
    issue(stream);
    CHECK(holds_only(stream, result, links));
    stream.fill(result, 0);
    stream.replay(device.record(issue));
    CHECK(holds_only(stream, result, links));
  }
}

}  // namespace
}  // namespace cubedock::test

// The OpenCL example through the public API: its own source, and what the core does for it.
#include "refusal.hpp"
#include "runtime/support.hpp"

#include <catch2/catch_template_test_macros.hpp>

#include <fstream>

namespace cubedock::test {
namespace {

constexpr const char* mirror_source = R"(
#include "factor.h"
__kernel void mirror(__global float* y, __global const float* x, long more, __local float* staged) {
  staged[get_local_id(0)] = x[get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  y[get_local_id(0)] = FACTOR * staged[get_local_size(0) - 1 - get_local_id(0)] + SUM + more;
}
)";

struct OpenCl {
  static Device open() try {
    return Runtime{Config{.backends = {{"opencl"}}}}.device("opencl");
  } catch (const Error& error) {
    SKIP("skipped: opencl cannot start: " << error.what());
    throw;
  }

  [[nodiscard]] Kernel mirror(const std::string& option) const {
    const TemporaryFolder folder;
    std::ofstream{folder / "mirror.cl"} << mirror_source;
    Code code = Code::load(folder / "mirror.cl", device);
    code.definitions = {{"SUM", "40 + 60"}};
    code.headers = {{"factor.h", "#define FACTOR OPTION\n"}};
    code.options = {option};
    return Module{device, code}.kernel("mirror");
  }

  const Device device = open();
  const Stream stream = device.create_stream();
  const Tensor x = stream.upload<float>(std::vector<float>{1, 2, 3, 4}, {4});
  const Tensor y = stream.allocate(DType::F32, {4});
  const LaunchOptions options{.cube_size = {4}, .shared_memory_size = 16};
};

TEST_CASE_METHOD(OpenCl, "a file of OpenCL C has its macros, headers and options") {
  launch(stream, mirror("-DOPTION=2"), options, writes(y), reads(x), 1000L);
  CHECK(stream.download<float>(y) == std::vector<float>{1108, 1106, 1104, 1102});
  launch(stream, mirror("-DOPTION=3"), options, writes(y), reads(x), 0L);
  CHECK(stream.download<float>(y) == std::vector<float>{112, 109, 106, 103});
  check_refusal([&] { return mirror("-DOPTION=mistake"); }, "mistake");
  check_refusal([&] { return mirror("-I."); }, "give headers as text");
}

TEST_CASE_METHOD(OpenCl, "a wrong launch is refused, and the stream goes on") {
  const Kernel kernel = mirror("-DOPTION=2");
  check_refusal([&] { launch(stream, kernel, options, writes(y), reads(x.buffer(), 4), 0L); },
                "argument 2 starts 4 bytes past a multiple of the device's argument_alignment");
  check_refusal([&] { launch(stream, kernel, options, writes(y), 8L, 0L); }, "argument 2 is not");
  check_refusal([&] { launch(stream, kernel, options, writes(y), reads(x), 0); },
                "argument 3 is not");
  check_refusal([&] { launch(stream, kernel, {}, writes(y), reads(x), 0L); }, "takes 4 arguments");
  launch(stream, kernel, options, writes(y), reads(x), 0L);
  CHECK(stream.download<float>(y) == std::vector<float>{108, 106, 104, 102});
}

TEMPLATE_TEST_CASE("it multiplies with no matmul of its own, directly and in a graph", "", float,
                   Float16) {
  constexpr std::uint64_t m = 70, n = 45, k = 33;
  const OpenCl rig;
  const auto a_at = [](std::uint64_t i) { return static_cast<float>(i * 7 % 11) - 5; };
  const auto b_at = [](std::uint64_t i) { return static_cast<float>(i * 5 % 7) - 3; };
  std::vector<TestType> a_values, b_values;
  for (std::uint64_t i = 0; i < m * k; ++i) a_values.push_back(element_cast<TestType>(a_at(i)));
  for (std::uint64_t i = 0; i < n * k; ++i) b_values.push_back(element_cast<TestType>(b_at(i)));
  // Small whole numbers, whose sums f16 holds exactly.
  std::vector<double> expected(m * n);
  for (std::uint64_t i = 0; i < m * n; ++i) {
    for (std::uint64_t j = 0; j < k; ++j) expected[i] += a_at(i / n * k + j) * b_at(i % n * k + j);
  }
  const auto values_of = [&](const Tensor& tensor) {
    std::vector<double> values;
    for (const auto value : rig.stream.download<TestType>(tensor)) {
      values.push_back(static_cast<double>(value));
    }
    return values;
  };

  const Tensor a = rig.stream.upload<TestType>(a_values, {m, k});
  const Tensor b = rig.stream.upload<TestType>(b_values, {n, k}).transposed();
  const Tensor d = matmul(rig.stream, a, b);
  CHECK(values_of(d) == expected);

  const Graph graph = rig.device.record([&](const Stream& on) { matmul_into(on, d, a, b); });
  rig.stream.fill(d, 7);
  CHECK(values_of(d) == std::vector<double>(m * n, 7));
  rig.stream.replay(graph);
  CHECK(values_of(d) == expected);
}

}  // namespace
}  // namespace cubedock::test

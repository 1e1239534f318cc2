// Users' own kernels get the ordering, the checks and the lifetimes that matmul has.
#include "delay.hpp"
#include "kernels.hpp"
#include "presets.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <numeric>
#include <optional>

namespace cubedock::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Code source_or_skip(const Device& device, const std::string& name) {
  const std::optional<Code> code = source_of(device, name);
  if (!code) SKIP(device.id() << " compiles no source");
  return code.value_or(Code{});
}

DEVICE_TEST_CASE("a kernel takes views, scalars and shared memory", "[kernel]") {
  const Stream stream = device.create_stream();
  std::vector<float> values(256);
  std::iota(values.begin(), values.end(), 0.0F);
  const Tensor x = stream.upload<float>(values, {256});
  const Tensor y = filled(stream, {256}, 1);

  launch(stream, reverse_kernel(device),
         {.cube_count = {4}, .cube_size = {64}, .shared_memory_size = 256}, writes(x));
  axpy(stream, axpy_kernel(device), y.sliced(0, 64, 164), x.sliced(0, 128, 228), 2);
  std::vector<float> expected(256, 1);
  for (std::size_t i = 0; i < 100; ++i) expected[64 + i] += 2 * values[(128 + i) ^ 63U];
  CHECK(stream.download<float>(y) == expected);
}

DEVICE_TEST_CASE("1,000,003 cubes within 65535 an axis touch each element once", "[kernel]") {
  constexpr std::uint32_t cubes = 1'000'003 / slowdown;
  const Stream stream = device.create_stream();
  const Tensor counts = stream.allocate(DType::I32, {cubes + 100'000});
  stream.fill(counts, 0);
  const Kernel count = count_kernel(device);
  for (const CubeCount limits :
       {device.info().max_cube_count, {65535, 65535, 65535}, {101, 101, 101}}) {
    launch(stream, count, {.cube_count = CubeCountSelection{cubes, limits}}, writes(counts), cubes);
  }
  launch(stream, count, {.cube_count = {5, 0, 1}}, writes(counts), cubes);
  std::vector<std::int32_t> expected(counts.element_count(), 0);
  std::fill_n(expected.begin(), cubes, 3);
  CHECK((stream.download<std::int32_t>(counts) == expected));
}

DEVICE_TEST_CASE("launches keep their order across streams, and their memory and code",
                 "[kernel][streams]") {
  const Device own = with_each_preset(device);
  const Stream first = own.create_stream();
  const Stream second = own.create_stream();
  const Delay slow_first{first};
  const Delay slow_second{second};
  std::optional<Kernel> kernel = axpy_kernel(own);
  Tensor x = filled(first, {4096}, 1);
  const Tensor y = filled(first, {4096}, 0);
  const Tensor z = filled(second, {4096}, 0);
  axpy(first, *kernel, y, x, 0);  // A driver may build it at the first launch.
  own.synchronize();

  slow_first.queue();
  axpy(first, *kernel, y, x, 3);
  axpy(second, *kernel, z, y, 2);  // A read after a write.
  slow_second.queue();
  axpy(second, *kernel, z, y, 1);
  axpy(first, *kernel, y, x, 100);  // A write after a read.
  kernel.reset();
  x = {};
  second.fill(first.allocate(DType::F32, {4096}), NAN);
  CHECK(holds_only(second, z, 9));
  CHECK(holds_only(second, y, 103));
}

DEVICE_TEST_CASE("a graph keeps its kernels, and a refused launch is left out", "[kernel][graph]") {
  const Stream stream = device.create_stream();
  const Tensor y = filled(stream, {1, 100}, 0);
  const Graph graph = device.record([&](const Stream& recorder) {
    const Kernel kernel = axpy_kernel(device);
    const Tensor x = matmul(recorder, filled(recorder, {1, 8}, 1), filled(recorder, {8, 100}, 1));
    axpy(recorder, kernel, y, x, 1);
    CHECK_THROWS_AS(launch(recorder, kernel, {}, writes(y)), Error);
    axpy(recorder, kernel, y, x, 0.5);
  });
  device.synchronize();
  stream.replay(graph);
  stream.replay(graph);
  CHECK(holds_only(stream, y, 24));
}

DEVICE_TEST_CASE("a launch that cannot run is refused, naming the limit", "[kernel]") {
  const Stream stream = device.create_stream();
  const DeviceInfo& info = device.info();
  const Kernel kernel = axpy_kernel(device);
  const Tensor y = filled(stream, {4}, 1);
  const auto attempt = [&](const LaunchOptions& options) {
    launch(stream, kernel, options, writes(y), reads(y), 1.0F, 4U);
  };
  const auto names = [](const char* limit, const std::string& value) {
    return ContainsSubstring(std::string{limit} + " of " + value);
  };

  if (const std::uint32_t most = info.max_cube_count.y; most < UINT32_MAX) {
    CHECK_THROWS_WITH(attempt({.cube_count = {1, most + 1}}),
                      names("max_cube_count",
                            std::to_string(info.max_cube_count.x) + " x " + std::to_string(most)));
  }
  if (const auto most = static_cast<std::uint32_t>(info.max_units_per_cube); most != 0) {
    CHECK_THROWS_WITH(attempt({.cube_size = {most, 2}}),
                      names("max_units_per_cube", std::to_string(most)));
  }
  if (const std::uint32_t most = info.max_cube_size.z; most < info.max_units_per_cube) {
    CHECK_THROWS_WITH(attempt({.cube_size = {1, 1, most + 1}}),
                      names("max_cube_size", std::to_string(info.max_cube_size.x)));
  }
  if (const std::uint64_t most = info.max_shared_memory_size; most != 0) {
    CHECK_THROWS_WITH(attempt({.shared_memory_size = most + 1}),
                      names("max_shared_memory_size", std::to_string(most)));
  }
  CHECK_THROWS_WITH(attempt({.cube_size = {0}}), ContainsSubstring("no unit"));
  CHECK_THROWS_WITH(launch(stream, kernel, {}, writes(y.buffer(), 17), reads(y), 1.0F, 4U),
                    ContainsSubstring("argument 1 starts at byte 17"));
  if (device.backend() != "hip") {  // HIP does not say what a kernel takes.
    CHECK_THROWS_AS(launch(stream, kernel, {}, writes(y), reads(y), 1.0F), Error);
    CHECK_THROWS_AS(launch(stream, kernel, {}, writes(y), reads(y), 1.0, 4U), Error);
  }

  CHECK(holds_only(stream, y, 1));
  attempt({.cube_size = {4}});
  CHECK(holds_only(stream, y, 2));
}

DEVICE_TEST_CASE("code that cannot be loaded is refused with the cause", "[kernel]") {
  CHECK_THROWS_WITH(Module(device, {"cobol", "STOP RUN."}), ContainsSubstring("'cobol'"));
  for (const std::string& format : device.code_formats()) {
    CAPTURE(format);
    CHECK_THROWS_AS(Module(device, {format, "no code of any kind"}), Error);
    CHECK_THROWS_AS(Module(device, {format, ""}), Error);
  }

  Code code = source_or_skip(device, "axpy");
  CHECK_THROWS_WITH(Module(device, code).kernel("axpi"), ContainsSubstring("'axpi'"));
  code.content.replace(code.content.find("a * x"), 1, "misspelt");
  CHECK_THROWS_WITH(Module(device, code),
                    ContainsSubstring("misspelt") && ContainsSubstring(code.name));
}

DEVICE_TEST_CASE("a source sees its definitions and headers, whatever is cached", "[kernel]") {
  Code code = source_or_skip(device, "axpy");
  code.content.replace(code.content.find("a * x"), 1, "FIRST * SECOND");
  code.content.insert(code.content.find('\n'), "\n#include \"second.h\"");
  const Stream stream = device.create_stream();
  for (const auto& [first, second] : {std::pair{2, 3}, {2, 5}, {7, 5}, {2, 3}}) {
    code.definitions["FIRST"] = std::to_string(first);
    code.headers["second.h"] = "#define SECOND " + std::to_string(second) + "\n";
    const Tensor y = filled(stream, {8}, 0);
    axpy(stream, kernel_in(device, code, "axpy"), y, filled(stream, {8}, 1), 0);
    CHECK(holds_only(stream, y, static_cast<float>(first * second)));
  }
}

}  // namespace
}  // namespace cubedock::test

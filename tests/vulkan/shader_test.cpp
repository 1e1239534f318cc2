// How a launch's arguments and sizes reach a compute shader.
#include "fixture.hpp"

#include <array>
#include <string>

namespace cubedock::test {
namespace {

constexpr std::uint32_t scale_words[] =
#include "scale.inc"
    ;

std::string scale_spirv() {
  return {reinterpret_cast<const char*>(scale_words), sizeof scale_words};
}

Kernel compile(const Device& device, const std::string& body) {
  need_vulkan(device);
  return Module{device, {"glsl", "#version 460\n" + body, "test.comp"}}.kernel("main");
}

DEVICE_TEST_CASE("buffers go to bindings and scalars to push constants, each in order",
                 "[kernel]") {
  const Kernel kernel = compile(device, R"(
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(binding = 3) writeonly buffer Result { float result[]; };
layout(binding = 0) readonly buffer Some { float some[]; };
layout(binding = 2) readonly buffer None { float none[]; };
struct Pair { int64_t large; float small; };
layout(push_constant) uniform Arguments { int one; Pair pair; vec3 three; float last[2]; };
void main() {
  result[0] = one;
  result[1] = float(pair.large >> 32) + pair.small;
  result[2] = three.z + last[1];
  result[3] = some[0] + 10 * some.length() + 100 * none.length();
})");
  struct Pair {
    std::int64_t large;
    float small;
  };
  const Stream stream = device.create_stream();
  Floats values(67);
  values[64] = 7;
  const Tensor some = upload(stream, values).sliced(0, 64, 67);
  const Tensor result = upload(stream, Floats(4));
  launch(stream, kernel, {}, reads(some), -1, Pair{5LL << 32, 0.5F}, reads(some),
         reads(stream.allocate(0)), std::array{1.0F, 2.0F, 3.0F}, writes(result),
         std::array{10.0F, 20.0F});
  const auto length = static_cast<float>(some.buffer().size() - 256) / 4;
  CHECK(stream.download<float>(result) == Floats{-1, 5.5, 23, 7 + 10 * length});
}

DEVICE_TEST_CASE("a kernel goes by the name of its code, if that has one", "[kernel]") {
  const Stream stream = device.create_stream();
  CHECK_THROWS_WITH(launch(stream, compile(device, "void main() {}"), {}, 1),
                    ContainsSubstring("launch test.comp"));
  const Kernel nameless = Module{device, {"glsl", "#version 460\nvoid main() {}"}}.kernel("main");
  CHECK_THROWS_WITH(launch(stream, nameless, {}, 1), ContainsSubstring("launch main"));
}

DEVICE_TEST_CASE("a shader without bindings takes addresses, at any offset", "[kernel]") {
  const Kernel kernel = compile(device, R"(
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(push_constant) uniform Arguments { float a; Floats y; uvec2 x; };
void main() { y.at[0] = a * Floats(x).at[0]; })");
  const Stream stream = device.create_stream();
  const Tensor values = upload(stream, {1, 0, 0, 0});
  for (std::uint64_t i = 1; i < 4; ++i) {
    launch(stream, kernel, {}, 2.0F, writes(values.sliced(0, i, 4)),
           reads(values.sliced(0, i - 1, 4)));
  }
  CHECK(stream.download<float>(values) == Floats{1, 2, 4, 8});
  CHECK_THROWS_WITH(launch(stream, kernel, {}, writes(values), 2.0F, reads(values)),
                    ContainsSubstring("argument 1 is a buffer") && ContainsSubstring("'a'"));
}

DEVICE_TEST_CASE("long chains of launches keep their bindings and their order", "[kernel][graph]") {
  const Kernel kernel = compile(device, R"(
layout(binding = 0) writeonly buffer To { float to; };
layout(binding = 1) readonly buffer From { float from; };
void main() { to = from + 1; })");
  const Stream stream = device.create_stream();
  const std::array ends{upload(stream, {0}), upload(stream, {0})};
  const auto chain = [&](const Stream& target) {
    for (int i = 0; i < 600; ++i) {
      launch(target, kernel, {}, writes(ends.at(1 - i % 2)), reads(ends.at(i % 2)));
    }
  };
  const Graph graph = device.record(chain);
  for (const float expected : {1200.0F, 2400.0F}) {
    chain(stream);
    stream.replay(graph);
    CHECK(stream.download<float>(ends[0]) == Floats{expected});
  }
}

DEVICE_TEST_CASE("GLSL takes a few options, and names the one that it does not", "[kernel]") {
  need_vulkan(device);
  const auto build = [&](std::vector<std::string> options) {
    return Module{device,
                  {.format = "glsl",
                   .content = "#version 460\n#extension GL_unheard_of : warn\nvoid main() {}",
                   .options = std::move(options)}};
  };
  CHECK_NOTHROW(build({"-g"}));
  CHECK_THROWS_WITH(build({"-Werror"}), ContainsSubstring("GL_unheard_of"));
  CHECK_NOTHROW(build({"-Werror", "-w"}));
  CHECK_THROWS_WITH(build({"-O3"}), ContainsSubstring("not '-O3'"));
}

DEVICE_TEST_CASE("a launch sets the local size and the shared memory", "[kernel]") {
  const Kernel kernel = compile(device, R"(
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(constant_id = 3) const uint bytes = 4;
shared float dynamic[bytes / 4];
shared vec2 each[gl_WorkGroupSize.x * 8];
layout(binding = 0) buffer Result { vec4 result; };
void main() {
  if (gl_LocalInvocationIndex == 0) result = vec4(gl_WorkGroupSize, dynamic.length());
})");
  const Stream stream = device.create_stream();
  const Tensor result = upload(stream, Floats(4));
  const auto run = [&](CubeSize size, std::uint64_t bytes) {
    launch(stream, kernel, {.cube_size = size, .shared_memory_size = bytes}, writes(result));
    return stream.download<float>(result);
  };
  const std::uint64_t limit = device.info().max_shared_memory_size;
  CHECK(run({4, 3, 2}, 400) == Floats{4, 3, 2, 100});
  CHECK(run({4, 3, 2}, 0) == Floats{4, 3, 2, 1});
  CHECK(run({2}, limit - 128) == Floats{2, 1, 1, static_cast<float>(limit - 128) / 4});
  CHECK_THROWS_WITH(run({3}, limit - 128),
                    ContainsSubstring("takes " + std::to_string(limit + 64)));
  CHECK_THROWS_WITH(run({3}, 2), ContainsSubstring("has no elements"));
}

DEVICE_TEST_CASE("arguments that a shader cannot take are refused", "[kernel]") {
  const Kernel kernel = compile(device, R"(
layout(local_size_x = 2) in;
layout(constant_id = 0) const float unrelated = 3;
layout(binding = 0) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Arguments { float value; };
void main() { result[gl_LocalInvocationIndex] = unrelated * value; })");
  const Stream stream = device.create_stream();
  const Tensor result = upload(stream, {0, 0});
  const auto attempt = [&](const auto&... arguments) {
    launch(stream, kernel, {.cube_size = {2}}, arguments...);
  };
  CHECK_THROWS_WITH(attempt(writes(result)), ContainsSubstring("1 buffer and 0 scalars"));
  CHECK_THROWS_WITH(attempt(writes(result), 1.0), ContainsSubstring("argument 2 has 8 bytes") &&
                                                      ContainsSubstring("'value' has 4"));
  CHECK_THROWS_WITH(attempt(reads(result), 1.0F), ContainsSubstring("writeonly"));
  CHECK_THROWS_WITH(launch(stream, kernel, {.cube_size = {4}}, writes(result), 1.0F),
                    ContainsSubstring("local size is 2 x 1 x 1"));
  const VkPhysicalDeviceLimits limits = limits_of(device);
  if (limits.minStorageBufferOffsetAlignment > 1) {
    CHECK_THROWS_WITH(attempt(writes(result.buffer(), 1), 1.0F), ContainsSubstring("alignment"));
  }
  if (const std::uint64_t range = limits.maxStorageBufferRange; range < 1 << 30) {
    CHECK_THROWS_WITH(attempt(writes(stream.allocate(range + 1)), 1.0F),
                      ContainsSubstring("limit of " + std::to_string(range)));
  }
  attempt(writes(result), 2.0F);
  CHECK(stream.download<float>(result) == Floats{6, 6});
}

DEVICE_TEST_CASE("a shader that cannot be a kernel is refused", "[kernel]") {
  need_vulkan(device);
  for (const std::string declaration :
       {"layout(binding = 0) uniform U { float x; };", "layout(binding = 0) uniform sampler2D s;",
        "layout(set = 1, binding = 0) buffer B { float x; };",
        "layout(binding = 0) buffer B { float x; } b[2];"}) {
    CHECK_THROWS_WITH(compile(device, declaration + " void main() {}"),
                      ContainsSubstring("storage buffers in set 0"));
  }
  CHECK_THROWS_WITH(
      compile(device, "layout(push_constant) uniform P { vec4 x[512]; }; void main() {}"),
      ContainsSubstring("8192 bytes"));
  CHECK_THROWS_WITH(compile(device, "#include \"absent.h\"\n"),
                    ContainsSubstring("absent.h") && ContainsSubstring("test.comp:2"));
  CHECK_THROWS_WITH(Module(device, {.format = "glsl",
                                    .content = "#version 460\n#include \"a.h\"\n",
                                    .headers = {{"a.h", "#include \"a.h\"\n"}}}),
                    ContainsSubstring("without end"));
}

DEVICE_TEST_CASE("GLSL may have a byte-order mark and CRLF", "[kernel]") {
  need_vulkan(device);
  const Module module{
      device,
      {.format = "glsl",
       .content = "\xEF\xBB\xBF#version 460\r\n#include \"x.h\"\r\nvoid main() { x = 4; }\r\n",
       .headers = {{"x.h", "\xEF\xBB\xBFlayout(binding = 0) buffer B { float x; };\r\n"}}}};
  const Stream stream = device.create_stream();
  const Tensor x = upload(stream, {0});
  launch(stream, module.kernel("main"), {}, writes(x));
  CHECK(stream.download<float>(x) == Floats{4});
}

DEVICE_TEST_CASE("SPIR-V runs, and is refused wherever it is cut short", "[kernel]") {
  need_vulkan(device);
  const std::string whole = scale_spirv();
  for (std::size_t size = 1; size < whole.size(); ++size) {
    CAPTURE(size);
    REQUIRE_THROWS_WITH(Module(device, {"spirv", whole.substr(0, size)}),
                        ContainsSubstring("SPIR-V"));
  }
  std::string future = whole;
  future[5] = 9;
  CHECK_THROWS_WITH(Module(device, {"spirv", future}), ContainsSubstring("SPIR-V 1.9"));

  const Stream stream = device.create_stream();
  const Tensor values = upload(stream, {1, 2, 3, 4, 5});
  launch(stream, Module{device, {"spirv", whole}}.kernel("main"), {.cube_size = {2, 2}},
         writes(values), 2.0F);
  CHECK(stream.download<float>(values) == Floats{2, 4, 6, 8, 5});
}

}  // namespace
}  // namespace cubedock::test

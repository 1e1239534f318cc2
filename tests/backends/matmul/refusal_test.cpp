// Calls and rules that are refused, and rules that choose a kernel.
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace cubedock::test {
namespace {

using enum DType;
using Catch::Matchers::ContainsSubstring;
using Floats = std::vector<float>;

// An 8 × 8 product of ones, into a D of sevens.
struct Call {
  explicit Call(const Device& device) : stream(device.create_stream()) {}

  [[nodiscard]] Tensor filled(const Shape& shape, DType dtype = F32, double value = 1) const {
    Tensor tensor = stream.allocate(dtype, shape);
    stream.fill(tensor, value);
    return tensor;
  }

  // The message must hold `cause`, and the call must leave no trace.
  void check_refused(const std::string& cause, const Tensor& into, const Tensor& left,
                     const Tensor& right, const MatmulOptions& options = {}) const {
    CAPTURE(cause);
    Bytes before(into.buffer().size()), after(before.size());
    stream.download_into(before, into.buffer());
    CHECK_THROWS_WITH(matmul_into(stream, into, left, right, options),
                      ContainsSubstring(cause, Catch::CaseSensitive::No));
    stream.download_into(after, into.buffer());
    CHECK((before == after));
    const Tensor next = matmul(stream, a, b, {.kernel = "tiled"});
    CHECK(stream.download<float>(next) == Floats(64, 8));
  }

  Stream stream;
  Tensor a = filled({8, 8}), b = filled({8, 8}), d = filled({8, 8}, F32, 7);
};

Device with_rules(const Device& device, const std::string& rules) {
  Config config = base_config(device.backend());
  config.matmul = Config::parse("matmul:\n  rules:\n" + rules).matmul;
  return Runtime{config}.device(device.id());
}

DEVICE_TEST_CASE("shapes that do not fit are refused", "[matmul][refusals]") {
  const Call call{device};
  const auto& [stream, a, b, d] = call;
  call.check_refused("9", d, a, call.filled({9, 8}));
  call.check_refused("9", call.filled({8, 9}), a, b);
  call.check_refused("3", call.filled({2, 8, 8}), call.filled({2, 8, 8}), call.filled({3, 8, 8}));
  call.check_refused("2", d, call.filled({2, 8, 8}), b);
  call.check_refused("5", d, a, b, {.beta = 1, .c = call.filled({5, 8})});
  call.check_refused("bias", d, a, b, {.bias = call.filled({5})});
  call.check_refused("beta", d, a, b, {.beta = 1});
  CHECK_THROWS_AS(matmul(stream, call.filled({}), b), Error);
  CHECK_THROWS_AS(matmul(stream, a, Tensor{}), Error);
}

DEVICE_TEST_CASE("types that do not fit are refused by name", "[matmul][refusals]") {
  const Call call{device};
  const auto& [stream, a, b, d] = call;
  const Tensor half = call.filled({8, 8}, F16);
  call.check_refused("f16", d, a, half);
  call.check_refused("f16", half, a, b);
  call.check_refused("bf16", call.filled({8, 8}, BF16), half, half);
  call.check_refused("f16", d, a, b, {.beta = 1, .c = half});
  call.check_refused("f16", d, a, b, {.bias = half});
  call.check_refused("scale", d, a, b, {.scale_a = call.filled({})});
  for (const DType dtype : all_dtypes) {
    if (takes(device, dtype)) continue;
    const Tensor input = call.filled({8, 8}, dtype);
    call.check_refused(std::string{to_string(dtype)}, call.filled({8, 8}, accumulator_of(dtype)),
                       input, input);
  }
  if (!takes(device, I8)) return;
  const Tensor bytes = call.filled({8, 8}, I8), sums = call.filled({8, 8}, I32);
  call.check_refused("alpha", sums, bytes, bytes, {.alpha = 0.5});
  call.check_refused("gelu", sums, bytes, bytes, {.activation = Activation::Gelu});
}

DEVICE_TEST_CASE("factors that the sums' type cannot hold are refused", "[matmul][refusals]") {
  const Call call{device};
  const auto& [stream, a, b, d] = call;
  for (int round = 0; round < 2; ++round) {
    call.check_refused("f32, where alpha = 1e+40", d, a, b, {.alpha = 1e40});
    call.check_refused("f32, where alpha = -1e-50", d, a, b, {.alpha = -1e-50});
    call.check_refused("f32, where beta = -1e+40", d, a, b, {.beta = -1e40, .c = d});
    call.check_refused("f32, where beta = 1e-50", d, a, b, {.beta = 1e-50, .c = d});
    // From here on, the calls are repeated ones.
    matmul_into(stream, d, a, b, {.alpha = 3e38});
    matmul_into(stream, d, a, b, {.beta = 1e-37, .c = d});
  }
  if (!takes(device, F64)) return;
  const Tensor wide = call.filled({1, 1}, F64, 0x1p-70);
  CHECK(stream.download<double>(matmul(stream, wide, wide, {.alpha = 0x1p140})).at(0) == 1);
}

DEVICE_TEST_CASE("an output that overlaps an input or itself is refused", "[matmul][refusals]") {
  const Call call{device};
  const auto& [stream, a, b, d] = call;
  const Tensor tall = call.filled({16, 8});
  const Tensor top = tall.sliced(0, 0, 8), middle = tall.sliced(0, 7, 15);
  call.check_refused("overlap", d, d, b);
  call.check_refused("overlap", d, a, d.transposed());
  call.check_refused("overlap", top, middle, b);
  call.check_refused("overlap", middle, a, top);
  call.check_refused("overlap", top, a, b, {.beta = 1, .c = middle});
  call.check_refused("overlap", d, a, b, {.beta = 1, .c = d.transposed()});
  call.check_refused("overlap", d, a, b, {.bias = d.sliced(0, 3, 4)});
  call.check_refused("overlap", d.sliced(0, 0, 1).broadcast_to({8, 8}), a, b);
  call.check_refused("overlap", {d.buffer(), {F32, {8, 8}, {7, 1}}}, a, b);

  // Sharing a buffer is no overlap.
  matmul_into(stream, tall.sliced(0, 8, 16), top, top);
  CHECK(stream.download<float>(tall.sliced(0, 8, 16)) == Floats(64, 8));
}

DEVICE_TEST_CASE("an unknown kernel, parameter or value is refused", "[matmul][refusals]") {
  const Call call{device};
  const auto& [stream, a, b, d] = call;
  call.check_refused("did you mean 'tiled'", d, a, b, {.kernel = "tield"});
  call.check_refused("tile_q", d, a, b, {.kernel = "tiled", .params = {{"tile_q", "8"}}});
  call.check_refused("triple", d, a, b,
                     {.kernel = "tiled", .params = {{"partition_buffering", "triple"}}});
  for (const MatmulKernelInfo& kernel : device.matmul_kernels()) {
    if (std::ranges::count(kernel.dtypes, F32) == 0) {
      call.check_refused("f32", d, a, b, {.kernel = kernel.name});
    }
    for (const auto& [name, description] : kernel.params) {
      for (const char* value : {"-1", "99999999999", "many"}) {
        CAPTURE(name, value);
        const Tensor input = call.filled({8, 8}, kernel.dtypes.at(0));
        call.check_refused(kernel.name, call.filled({8, 8}, accumulator_of(input.dtype())), input,
                           input, {.kernel = kernel.name, .params = {{name, value}}});
      }
    }
  }
}

DEVICE_TEST_CASE("the first rule that matches chooses the variant", "[matmul][rules]") {
  const Device ruled = with_rules(device, fmt::format(R"(
  - {{when: {{backend: other}}, kernel: unknown}}
  - {{when: {{device: No Such Card}}, kernel: unknown}}
  - when: {{backend: {}, dtype: f16, layout: NT, m: {{max: 32}}}}
    kernel: tiled
    params: {{partition_buffering: Single}}
  - {{when: {{dtype: f16}}, kernel: tiled, params: {{partition_buffering: double}}}})",
                                                      device.backend()));
  const auto check = [&](const Problem& problem, const char* buffering, const char* line) {
    const MatmulSelection selection = explain(ruled, problem);
    CHECK(selection.chosen.kernel == "tiled");
    CHECK(selection.chosen.params.at("partition_buffering") == buffering);
    CHECK_THAT(selection.reason, ContainsSubstring(line));
    check_problem(ruled, problem);
  };
  check({.dtype = F16, .m = 32, .n = 40, .k = 48, .b = by_columns}, "single", "<config>:6:");
  check({.dtype = F16, .m = 33, .n = 40, .k = 48, .b = by_columns}, "double", "<config>:9:");
  check({.dtype = F16, .m = 32, .n = 40, .k = 48}, "double", "<config>:9:");
  // A D stored by columns is matched as its transpose: here 32 rows, and NT again.
  check({.dtype = F16, .m = 40, .n = 32, .k = 48, .b = by_columns, .d = by_columns}, "single",
        "<config>:6:");

  const Problem unmatched{.m = 32, .n = 40, .k = 48};
  CHECK(describe(explain(ruled, unmatched).chosen) == describe(explain(device, unmatched).chosen));
}

DEVICE_TEST_CASE("a rule that cannot run its problem is an error that says why",
                 "[matmul][rules]") {
  const Call call{with_rules(device, R"(
  - {when: {k: 1}, kernel: tield}
  - {when: {k: 2}, kernel: tiled, params: {tile_q: 8}}
  - {when: {k: 3}, kernel: tiled, params: {partition_buffering: triple}})")};
  for (const auto& [k, cause] :
       {std::pair{1U, "did you mean 'tiled'"}, {2U, "tile_q"}, {3U, "triple"}}) {
    const Tensor a = call.filled({8, k}), b = call.filled({k, 8});
    call.check_refused(cause, call.d, a, b);
    call.check_refused(fmt::format("<config>:{}:", 3 + k), call.d, a, b);
  }
}

}  // namespace
}  // namespace cubedock::test

// The C++ side of fusion. Python's tests draw the many cases.
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <optional>
#include <vector>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("a fused function is traced once for its types", "[operations][fusion]") {
  const Stream stream = device.create_stream();
  int traces = 0;
  const auto shift = fuse([&](const Expression& x, const Expression& step) {
    ++traces;
    const Expression top = max(x, {.axis = -1, .keepdims = true});
    return std::array{x - top + step, top};
  });
  const Tensor x = stream.upload<int>(std::vector{1, 5, 3, 9, 7, 8}, {2, 3});
  const auto [shifted, tops] = shift(stream, x, 10);
  CHECK(stream.download<int>(shifted) == std::vector{6, 10, 8, 10, 8, 9});
  CHECK(tops.shape() == Shape{2, 1});

  shift.into(stream, {x, tops}, x, 0);
  CHECK(stream.download<int>(x) == std::vector{-4, 0, -2, 0, -2, -1});
  CHECK(stream.download<int>(tops) == std::vector{5, 9});
  CHECK(traces == 1);
  CHECK(shift(stream, x, 0.5)[0].dtype() == DType::F32);
  CHECK(traces == 2);
}

DEVICE_TEST_CASE("a fused step means what it does alone", "[operations][fusion]") {
  const Stream stream = device.create_stream();
  const Tensor x = stream.upload<float>(std::vector{3.F, 3.F, -4.F, 4.F}, {2, 2});
  const auto centred = fuse([](const Expression& a) { return a - mean(a); });
  CHECK_THROWS_WITH(centred(stream, x), Catch::Matchers::ContainsSubstring(".axis = -1"));

  const auto twice = fuse([](const Expression& a) { return 2 * a; });
  const auto unit = fuse([&](const Expression& a) { return twice(rms_norm(a, {}, {.eps = 0})); });
  CHECK(stream.download<int>(astype(stream, round(stream, unit(stream, x)), DType::I32)) ==
        std::vector{2, 2, -2, 2});
}

DEVICE_TEST_CASE("a tuned rule is passed over where the strides do not suit it", "[operations]") {
  Facts facts{find_operation("normalize")};
  facts.set("function", "rms_norm").set("outer", 64).set("length", 1024);
  const KernelSelection tuned = explain_operation(device, facts, {"held", {{"rows", "1"}}});
  Config config = base_config(device.backend());
  config.operations["normalize"].rules = {
      {tuned.condition, tuned.chosen.kernel, tuned.chosen.params}};
  const Runtime runtime{config};
  const Stream stream = runtime.device(device.id()).create_stream();
  CHECK(explain_operation(stream.device(), facts).reason == "rule 1 matches");
  const Tensor y = rms_norm(stream, full(stream, {1024, 64}, 4).transposed(), {}, {.eps = 0});
  CHECK(stream.download<float>(y) == std::vector<float>(64UL * 1024, 1));
}

DEVICE_TEST_CASE("a fused function's constants keep their meaning", "[operations][fusion]") {
  const Stream stream = device.create_stream();
  const auto holds = fuse([](const Expression& x) {
    return logical_and(x < 1000, 1e-300) & (x > -1000) & (where(0.5, x, 0) == 448);
  });
  CHECK(stream.download_as<bool>(holds(stream, full(stream, {1}, 448, DType::E4M3))).at(0));
}

DEVICE_TEST_CASE("an expression stays in its fused function", "[operations][fusion]") {
  const Stream stream = device.create_stream();
  const Tensor x = ones(stream, {3});
  std::optional<Expression> kept;
  const auto add_first = fuse([&](const Expression& given) {
    if (!kept) kept = given;
    return given + *kept;
  });
  CHECK(stream.download<float>(add_first(stream, x)) == std::vector<float>{2, 2, 2});
  CHECK_THROWS_WITH(add_first(stream, astype(stream, x, DType::F16)),
                    Catch::Matchers::ContainsSubstring("made in another"));
}

}  // namespace
}  // namespace cubedock::test

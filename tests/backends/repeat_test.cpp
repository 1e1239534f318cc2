// A matmul call like an earlier one takes a shorter path, and must not be told apart from it.
#include "presets.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <random>

namespace cubedock::test {
namespace {

using Catch::Matchers::ContainsSubstring;

DEVICE_TEST_CASE("a repeated call gives what a first call gives", "[matmul][repeats]") {
  const Stream stream = device.create_stream();
  std::mt19937 random{6};
  const auto either = [&] { return random() % 2 == 0; };
  const auto ints = [&](bool is_transposed, std::uint64_t shift) {
    std::vector<float> values(64 + shift);
    for (float& value : values) value = static_cast<float>(random() % 7) - 3;
    const Tensor square =
        stream.upload<float>(values, {values.size()}).sliced(0, shift, 64 + shift).reshaped({8, 8});
    return is_transposed ? square.transposed() : square;
  };

  // So few kinds of call that each comes up many times, on other memory and with other factors.
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    const Tensor a = ints(false, either() ? 1 : 0);
    const Tensor b = ints(true, 0);
    const Tensor d = ints(either(), 0);
    MatmulOptions options{.alpha = 1.0 + random() % 3, .beta = 1.0 * (random() % 3), .c = d};
    if (either()) options.c = ints(false, 0);
    if (either()) options.activation = Activation::Relu;

    MatmulOptions named = options;
    named.kernel = "tiled";
    const std::vector<float> expected = stream.download<float>(matmul(stream, a, b, named));
    matmul_into(stream, d, a, b, options);
    REQUIRE(stream.download<float>(d) == expected);
  }
}

DEVICE_TEST_CASE("a repeated call is still checked", "[matmul][repeats]") {
  const Stream stream = device.create_stream();
  const Tensor a = filled(stream, {8, 8}, 1);
  const Tensor d = filled(stream, {12, 8}, 1);
  const Tensor top = d.sliced(0, 0, 8);
  const Tensor foreign = filled(Runtime{base_config("cpu")}.device().create_stream(), {8, 8}, 1);
  matmul_into(stream, top, a, a, {.beta = 1, .c = top});

  CHECK_THROWS_WITH(matmul_into(stream, top, top, a, {.beta = 1, .c = top}),
                    ContainsSubstring("A overlaps D"));
  CHECK_THROWS_WITH(matmul_into(stream, top, a, a, {.beta = 1, .c = d.sliced(0, 4, 12)}),
                    ContainsSubstring("C overlaps D"));
  CHECK_THROWS_WITH(matmul_into(stream, top, a, foreign, {.beta = 1, .c = top}),
                    ContainsSubstring("B is not on this stream's device"));
  CHECK_THROWS_WITH(matmul_into(stream, top, a, a, {.beta = 1, .c = top, .out_dtype = DType::F16}),
                    ContainsSubstring("out_dtype"));
  CHECK(holds_only(stream, top, 9));
}

DEVICE_TEST_CASE("a device may meet more problems than it remembers", "[matmul][repeats]") {
  constexpr std::uint64_t side = 130;  // Its square is past the 16,384 plans that are kept.
  const Stream stream = device.create_stream();
  const Tensor ones = filled(stream, {side, 1}, 1);
  const Tensor counts = filled(stream, {side, side}, 0);
  const Tensor sum = filled(stream, {1, 1}, 0);
  const Graph graph = device.record(
      [&](const Stream& recorder) { matmul_into(recorder, sum, ones.transposed(), ones); });

  std::vector<float> expected;
  for (std::uint64_t m = 1; m <= side; ++m) {
    for (std::uint64_t n = 1; n <= side; ++n) {
      const Tensor corner = counts.sliced(0, 0, m).sliced(1, 0, n);
      matmul_into(stream, corner, ones.sliced(0, 0, m), ones.sliced(0, 0, n).transposed(),
                  {.beta = 1, .c = corner});
      expected.push_back(static_cast<float>((side + 1 - m) * (side + 1 - n)));
    }
  }
  CHECK(stream.download<float>(counts) == expected);
  stream.replay(graph);  // Whose plan the device has forgotten.
  CHECK(holds_only(stream, sum, side));
}

}  // namespace
}  // namespace cubedock::test

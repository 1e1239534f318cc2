// spirv-val takes the code for any device. The validation layer sees only that for the one at hand.
#include "offline/offline.hpp"

#include <cubedock/lang.hpp>
#include <cubedock/sdk/spirv.hpp>

#include <catch2/catch_test_macros.hpp>

#include <cstdlib>
#include <random>

namespace cubedock::test::differential {
namespace {

constexpr std::uint32_t all_levels = 2 * sdk::spirv_lockstep - 1;
constexpr std::uint32_t all_features = 2 * kernel_bf16_tiles - 1;

void check_spirv(const std::string& code) {
  static const bool is_at_hand = std::system("command -v spirv-val >/dev/null") == 0;
  if (!is_at_hand) SKIP("spirv-val is not installed");
  CHECK(accepts("spirv-val --target-env vulkan1.2 -", code));
}

/// The first has the least that a device may have, and the second the most.
KernelTarget draw_spirv_target(std::uint64_t seed) {
  std::mt19937 random{static_cast<std::uint32_t>(seed)};
  const auto some_of = [&](std::uint32_t bits) {
    return seed == 0 ? 0 : seed == 1 ? bits : static_cast<std::uint32_t>(random()) & bits;
  };
  return {.target = "spirv",
          .level = some_of(all_levels),
          .plane_size = std::array{1U, 32U, 64U, 8U}.at(seed % 4),
          .features = some_of(kernel_f16_tiles - 1),
          .max_argument_size = 128};
}

TEST_CASE("the SPIR-V of generated programs is valid, whatever the device has", "[spirv]") {
  for (std::uint64_t seed = 0; seed < program_count(100); ++seed) {
    INFO("seed " << seed);
    const KernelTarget target = draw_spirv_target(seed);
    check_spirv(
        code_for(target, generate(seed, {.plane_size = target.plane_size,
                                         .has_f64 = target.has(kernel_f64),
                                         .has_i64_atomics = target.has(kernel_i64_atomics)})));
  }
}

/// Tiles come from tensors and from shared arrays, along rows and along columns, and go to both.
void use_every_tile(const lang::Tensor<>& c, const lang::Tensor<>& a) {
  const auto factors = lang::shared(a.dtype(), {16, 32});
  const auto sums = lang::shared<float>({16, 16});
  const auto unit = lang::unit_pos();
  factors.vector(8, unit / 4, unit % 4 * 8) = lang::exp(a.vector(8, unit, 0));
  lang::barrier();
  lang::Tile sum{c, {0, 0}};
  lang::for_range(0, a.shape(1), 16, [&](const auto& k) {
    sum.add_product({a, {0, k}}, {factors, {0, 16}});
    sum.add_product({factors.transposed(), {k, 0}}, {a.transposed(), {k, 0}});
  });
  sum.store(sums, {0, 0});
  lang::barrier();
  lang::Tile{sums.transposed(), {0, 0}}.store(c.transposed(), {0, 16});
  lang::Tile{2}.store(a, {0, 0});
}

TEST_CASE("the SPIR-V of tiles is valid", "[spirv]") {
  const lang::Definition definition =
      lang::detail::define("tiles", std::function{use_every_tile}, {}, lang::Where::current());
  const std::array<std::uint64_t, 2> shape{64, 64}, strides{64, 1};
  for (const DType dtype : {DType::F16, DType::BF16}) {
    for (const std::uint32_t level : {all_levels, std::uint32_t{sdk::spirv_memory_model}}) {
      CAPTURE(to_string(dtype), level);
      const KernelTarget target{
          .target = "spirv", .level = level, .plane_size = 32, .features = all_features};
      const std::array<lang::Given, 2> tensors{{{true, DType::F32, {}, shape, strides, 0, true},
                                                {true, dtype, {}, shape, strides, 0, true}}};
      const std::string code = code_for(target, definition, {64}, tensors);
      CHECK(code.find("SPV_KHR_cooperative_matrix") != std::string::npos);
      CHECK((code.find("SPV_KHR_bfloat16") != std::string::npos) == (dtype == DType::BF16));
      check_spirv(code);
    }
  }
}

}  // namespace
}  // namespace cubedock::test::differential

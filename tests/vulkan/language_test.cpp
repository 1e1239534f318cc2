// The kernel language on drivers that have faults, or lack what lavapipe has.
#include "../lang/rig.hpp"
#include "fixture.hpp"
#include "interposed.hpp"

#include <cstdio>

namespace cubedock::test {
namespace {

using Any = const lang::Tensor<>&;

/// The device as it is, and then with only the features that the backend needs.
void with_and_without_features(const Device& device, const std::function<void(const Rig&)>& body) {
  need_vulkan(device);
  body(Rig{device});
  const Pretence modest{[](const Claims& claims) {
    claims.features->shaderInt16 = claims.features12->shaderInt8 = VK_FALSE;
    claims.features12->shaderFloat16 = claims.features12->vulkanMemoryModel = VK_FALSE;
    claims.features12->vulkanMemoryModelDeviceScope = VK_FALSE;
    claims.features13->computeFullSubgroups = claims.features13->shaderIntegerDotProduct = VK_FALSE;
  }};
  const Rig rig{Runtime{base_config("vulkan")}.device(device.id())};
  REQUIRE(rig.plane_size() == 1);
  body(rig);
}

void count_up(Any out, const lang::Index& turns) {
  lang::Variable<std::int64_t> state = 0;
  lang::for_range(turns, [&](const auto& i) { state = (state ^ i) + 1; });
  out(0) = state;
}

DEVICE_TEST_CASE("a long loop runs to its end", "[lang]") {
  need_vulkan(device);
  constexpr std::int64_t turns = 200'000;
  std::int64_t expected = 0;
  for (std::int64_t i = 0; i < turns; ++i) expected = (expected ^ i) + 1;
  CHECK(Rig{device}.run<std::int64_t>(1, {}, count_up, turns) == Longs{expected});
}

DEVICE_TEST_CASE("an old lavapipe is refused the language", "[lang]") {
  need_software(device);
  for (const char* release : {"Mesa 24.0.9 (LLVM 17.0.6)", "Mesa 25.0.7 (LLVM 15.0.6)"}) {
    const Pretence old{[&](const Claims& claims) {
      std::snprintf(claims.properties12->driverInfo, VK_MAX_DRIVER_INFO_SIZE, "%s", release);
    }};
    const Rig rig{Runtime{base_config("vulkan")}.device()};
    CHECK_THROWS_WITH(rig.plane_size(), ContainsSubstring("update it, or use the backend cpu"));
  }
}

DEVICE_TEST_CASE("a load that no unit takes touches nothing, wherever all of them point",
                 "[lang]") {
  need_vulkan(device);
  const Rig rig{device};
  const auto read_far = [](Any out, Any x, const lang::Index& at) {
    const auto common = lang::shared<std::int64_t>({4}), own = lang::local<std::int64_t>({400});
    common(lang::unit_pos()) = 5;
    lang::barrier();
    common(at) = 6;
    x(at) = 7;
    out(lang::unit_pos()) = 1 + x(at) + common(at) + own(at) + lang::atomic_add(x(at), 1);
  };
  for (const std::uint32_t units : {1, 4}) {
    for (const std::int64_t at : {-(1L << 28), 1L << 28, 1L << 40}) {
      CHECK(rig.run<std::int64_t>(units, {.cube_size = {units}}, read_far, rig.put(Longs{9}), at) ==
            Longs(units, 1));
    }
  }
}

DEVICE_TEST_CASE("a shared array of narrow elements is moved in every width", "[lang]") {
  with_and_without_features(device, [](const Rig& rig) {
    // Units store `stored` elements at a time, and load `loaded` from the other end.
    const auto reverse = [](Any out, Any x, int stored, int loaded) {
      const auto staged = lang::shared(x.dtype(), {64});
      const auto unit = lang::unit_pos();
      staged.vector(stored, unit * stored) = x.vector(stored, unit * stored);
      lang::barrier();
      out.vector(loaded, unit * loaded) = staged.vector(loaded, 64 - loaded - unit * loaded);
    };
    const auto check = [&]<class T>(T, int stored, int loaded) {
      CAPTURE(sizeof(T), stored, loaded);
      const std::vector<T> values = counting<T>(64);
      const std::vector<T> seen =
          rig.run<T>(64, {.cube_size = {64}}, reverse, rig.put(values), stored, loaded);
      Floats expected;
      for (int i = 0; i < 64; ++i) expected.push_back(values[64 - loaded - i + 2 * (i % loaded)]);
      CHECK(Floats(seen.begin(), seen.end()) == expected);
    };
    check(std::int8_t{}, 1, 16);
    check(std::int8_t{}, 2, 1);
    check(Float16{}, 1, 8);
    check(Float16{}, 8, 1);
    check(float{}, 4, 2);
  });
}

DEVICE_TEST_CASE("a shared array of floats takes sums and extremes alike", "[lang]") {
  with_and_without_features(device, [](const Rig& rig) {
    const auto gather = [](Any out) {
      const auto results = lang::shared<float>({2});
      const auto unit = lang::unit_pos();
      results(unit) = 0;
      lang::barrier();
      lang::atomic_add(results(0), lang::cast<float>(unit));
      lang::atomic_max(results(1), lang::cast<float>(unit));
      lang::barrier();
      out(unit) = results(unit);
    };
    CHECK(rig.run<float>(2, {.cube_size = {50}}, gather) == Floats{1225, 49});
  });
}

DEVICE_TEST_CASE("a barrier hands over what was written to a tensor", "[lang]") {
  with_and_without_features(device, [](const Rig& rig) {
    const auto rotate = [](Any out, const lang::Index& turns) {
      const auto unit = lang::unit_pos();
      lang::for_range(turns, [&](const auto&) {
        const lang::Index next = out((unit + 37) % 128);
        lang::barrier();
        out(unit) = next + unit;
        lang::barrier();
      });
    };
    Longs expected(128);
    for (std::int64_t i = 0; i < 128 * 9; ++i) expected[i / 9] += (i / 9 + i % 9 * 37) % 128;
    CHECK(rig.run<std::int64_t>(128, {.cube_size = {128}}, rotate, 9) == expected);
  });
}

DEVICE_TEST_CASE("each plane may reach another number of its own barriers", "[lang]") {
  need_vulkan(device);
  const Rig rig{device};
  const std::int64_t size = rig.plane_size();
  const auto pass_round = [](Any out) {
    const auto held = lang::shared<std::int64_t>({lang::cube_size()});
    const lang::Index unit = lang::unit_pos(), first = unit - lang::lane_pos();
    lang::Variable<std::int64_t> own = lang::lane_pos();
    lang::for_range(lang::plane_pos() * 2 % 3 * 2 + 1, [&](const auto&) {
      held(unit) = own;
      lang::plane_barrier();
      own = held(first + (lang::lane_pos() + 1) % lang::plane_size());
      lang::plane_barrier();
    });
    out(unit) = own;
  };
  Longs expected;
  for (const std::int64_t turns : {1, 5, 3, 1}) {
    for (std::int64_t lane = 0; lane < size; ++lane) expected.push_back((lane + turns) % size);
  }
  const auto units = static_cast<std::uint32_t>(expected.size());
  CHECK(rig.run<std::int64_t>(units, {.cube_size = {units}}, pass_round) == expected);
}

DEVICE_TEST_CASE("the cooperative matrices that a card gets multiply on lavapipe too", "[lang]") {
  need_software(device);
  const Pretence card{[](const Claims& claims) {
    claims.properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  }};
  const Rig rig{Runtime{base_config("vulkan")}.device()};
  const lang::Kernel product{
      "product", [](Any c, Any a) {
        const auto staged = lang::shared<Float16>({16, 24});
        lang::for_range(lang::unit_pos(), 32, lang::cube_size(), [&](const auto& i) {
          staged.vector(8, i / 2, 8 + i % 2 * 8) = a.vector(8, i / 2, i % 2 * 8);
        });
        lang::barrier();
        lang::Tile sum{1};
        sum.add_product({a, {0, 0}}, {staged.transposed(), {8, 0}});
        sum.store(c, {0, 0});
      }};
  std::vector<Float16> values;
  for (int i = 0; i < 256; ++i) values.emplace_back(static_cast<float>(i * i % 11));
  const Tensor a = rig.put(values, {16, 16}), c = rig.blank<float>({16, 16});
  const lang::LaunchOptions options{.cube_size = {device.info().plane_size}};
  if (product.code(rig.stream.device(), options, {c, a}).content.find("cooperative") ==
      std::string::npos) {
    SKIP("the driver has no cooperative matrices with flexible sides");
  }
  product(rig.stream, options, c, a);
  Floats expected(256, 1);
  for (int i = 0; i < 256 * 16; ++i) {
    expected[i / 16] += values[i / 256 * 16 + i % 16] * values[i % 256];
  }
  CHECK(rig.get<float>(c) == expected);
}

DEVICE_TEST_CASE("only the language's planes are held to one size", "[lang]") {
  need_software(device);
  const Pretence several{[](const Claims& claims) {
    claims.properties13->minSubgroupSize = claims.properties13->maxSubgroupSize / 2;
    claims.properties13->maxComputeWorkgroupSubgroups = 1024;
  }};
  const Rig rig{Runtime{base_config("vulkan")}.device()};
  const auto size = static_cast<std::uint32_t>(rig.plane_size());
  REQUIRE(size == device.info().plane_size);
  for (const std::uint32_t units : {2 * size, 2 * size + 1}) {
    const auto count_lanes = [](Any out) { out(lang::unit_pos()) = lang::plane_sum(1); };
    CHECK(rig.run<std::int64_t>(1, {.cube_size = {units}}, count_lanes) == Longs{size});
    CHECK(required_plane_size == size);
    CHECK(required_full_planes == (units == 2 * size));
  }

  const Module own{rig.stream.device(), {"glsl", R"(#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 64) in;
void main() { subgroupBarrier(); })"}};
  launch(rig.stream, own.kernel("main"), {.cube_size = {64}});
  CHECK(required_plane_size == 0);
  CHECK(!required_full_planes);
}

}  // namespace
}  // namespace cubedock::test

// What the backend decides for cards that are not here, with a software device in their disguise.
#include "fixture.hpp"
#include "interposed.hpp"

#include <algorithm>
#include <numeric>

namespace cubedock::test {
namespace {

constexpr auto discrete = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
constexpr auto integrated = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
constexpr auto anv = VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA;

constexpr Model radeon{"Radeon RX 6600", 0x1002, 0x73ff, discrete, VK_DRIVER_ID_MESA_RADV};
constexpr Model uhd{"Intel(R) UHD Graphics 620 (KBL GT2)", 0x8086, 0x5917, integrated, anv};
constexpr Model iris{"Intel(R) Iris(R) Xe Graphics (TGL GT2)", 0x8086, 0x9a49, integrated, anv};
constexpr Model meteor_lake{"Intel(R) Arc(tm) Graphics (MTL)", 0x8086, 0x7d55, integrated, anv};
constexpr Model arrow_lake_h{"Intel(R) Graphics (ARL)", 0x8086, 0x7d51, integrated, anv};
constexpr Model lunar_lake{"Intel(R) Graphics (LNL)", 0x8086, 0x64a0, integrated, anv, 16};
constexpr Model alchemist{"Intel(R) Arc(tm) A770 Graphics (DG2)", 0x8086, 0x56a0, discrete, anv};

bool has_coopmat(const Device& device) {
  return std::ranges::count(device.matmul_kernels(), "coopmat", &MatmulKernelInfo::name) != 0;
}

/// The operations in the longest submission of `count` products. None of them runs.
double longest_submission(const Device& device, DType dtype, std::uint64_t side, std::uint64_t k,
                          int count, bool recorded) {
  const Stream stream = device.create_stream();
  const Tensor a = stream.allocate(dtype, {side, k}), d = stream.allocate(dtype, {side, side});
  const MatmulOptions options{.kernel = "tiled",
                              .params = {{"tile_m", "64"}, {"tile_n", "64"}, {"tile_k", "8"}}};
  const auto products = [&](const Stream& on) {
    for (int i = 0; i < count; ++i) matmul_into(on, d, a, a.transposed(), options);
  };
  recorded ? stream.replay(device.record(products)) : products(stream);
  stream.synchronize();

  const std::vector<std::uint64_t> cubes = Disguise::take_submissions();
  REQUIRE(std::reduce(cubes.begin(), cubes.end()) >= count * (side / 64) * (side / 64));
  return 2.0 * 64 * 64 * static_cast<double>(k * std::ranges::max(cubes));
}

DEVICE_TEST_CASE("no submission takes a tenth of a watchdog's time", "[cards]") {
  need_software(device);
  struct Card {
    Model model;
    DType dtype;
    double peak_operations;  ///< In a second, by its maker's figures.
    double watchdog_seconds;
  };
  for (const auto& [model, dtype, peak, watchdog] :
       {Card{radeon, DType::F32, 8.9e12, 2}, Card{radeon, DType::F64, 0.56e12, 2},
        Card{uhd, DType::F32, 0.42e12, 5}}) {
    const Disguise disguise{model};
    const Device card = Runtime{Config{.backends = {{"vulkan"}}}}.device(device.id());
    for (const bool recorded : {false, true}) {
      CAPTURE(model.name, to_string(dtype), recorded);
      CHECK(longest_submission(card, dtype, 2048, 2048, 128, recorded) / peak < watchdog / 10);
      CHECK(longest_submission(card, dtype, 8192, 8192, 2, recorded) / peak < watchdog / 10);
    }
  }
}

DEVICE_TEST_CASE("matrices that Intel's driver only emulates are not used", "[cards]") {
  need_software(device);
  if (!has_coopmat(device)) SKIP("the driver lists no cooperative matrices");
  const auto uses_matrices = [&](const Model& model) {
    const Disguise disguise{model};
    return has_coopmat(Runtime{Config{}}.device(device.id()));
  };
  CHECK_FALSE(uses_matrices(uhd));
  CHECK_FALSE(uses_matrices(iris));
  CHECK_FALSE(uses_matrices(meteor_lake));
  CHECK(uses_matrices(arrow_lake_h));
  CHECK(uses_matrices(lunar_lake));
  CHECK(uses_matrices(alchemist));
}

DEVICE_TEST_CASE("a small integrated GPU ranks below the processor", "[cards]") {
  need_software(device);
  const auto is_preferred = [&](const Model& model) {
    const Disguise disguise{model};
    const std::vector<DeviceDescription> all = Runtime{Config{}}.devices();
    const auto processor = std::ranges::find(all, "cpu", &DeviceDescription::backend);
    if (processor == all.end()) SKIP("there is no cpu backend");
    CHECK(Runtime{Config{}}.device().id() == all.front().id);
    return std::ranges::find(all, device.id(), &DeviceDescription::id) < processor;
  };
  CHECK_FALSE(is_preferred(uhd));
  CHECK(is_preferred(iris));
  CHECK(is_preferred(alchemist));
}

}  // namespace
}  // namespace cubedock::test

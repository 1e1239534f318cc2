// What only the vulkan backend promises: tiles of any size that the device can run, and operands
// whose strides pass the 32 bits of its shaders' arguments.
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <string>

namespace cubedock::test {
namespace {

using Catch::Matchers::ContainsSubstring;

void require_kernel(const Device& device, const std::string& name) {
  if (device.backend() != "vulkan") SKIP("it is about the vulkan backend");
  if (std::ranges::count(device.matmul_kernels(), name, &MatmulKernelInfo::name) == 0) {
    SKIP("the device has no kernel " << name);
  }
}

DEVICE_TEST_CASE("vulkan: a rule may name a tile that is not proposed", "[matmul][vulkan]") {
  require_kernel(device, "coopmat");
  Config config = base_config("vulkan");
  config.matmul = Config::parse(R"(
matmul:
  rules:
    - when: {backend: vulkan, dtype: f16, m: {max: 32}}
      kernel: coopmat
      params: {tile_m: 32, tile_n: 128, tile_k: 32, partition_buffering: double}
)")
                      .matmul;
  const Device ruled = Runtime{config}.device(device.id());
  const Problem problem{.dtype = DType::F16, .m = 29, .n = 300, .k = 100};
  const MatmulVariant chosen = explain(ruled, problem).chosen;
  CHECK(chosen.kernel == "coopmat");
  CHECK(chosen.params.at("tile_n") == "128");
  check_problem(ruled, problem);
}

DEVICE_TEST_CASE("vulkan: two stages sum as one does", "[matmul][vulkan]") {
  require_kernel(device, "coopmat");
  Trial trial{device, {.dtype = DType::F16, .m = 50, .n = 72, .k = 200, .values = Values::Reals}};
  for (const char* kernel : {"tiled", "coopmat"}) {
    MatmulVariant variant = {kernel, {{"tile_m", "16"}, {"tile_n", "32"}, {"tile_k", "16"}}};
    variant.params.insert({{"split_k", "1"}, {"stages", "1"}});
    trial.check(variant);
    const Bytes expected = trial.output();
    variant.params["stages"] = "2";
    trial.check(variant);
    CHECK((trial.output() == expected));
  }
}

DEVICE_TEST_CASE("vulkan: a tile past a limit is refused with that limit", "[matmul][vulkan]") {
  require_kernel(device, "tiled");
  const TensorLayout matrix{DType::F32, {64, 64}};
  const auto force = [&](const Parameters& params) {
    return explain_matmul(device, matrix, matrix, matrix, {.kernel = "tiled", .params = params});
  };
  const auto limit = [](std::uint64_t value) {
    return ContainsSubstring("limit of " + std::to_string(value));
  };
  CHECK_THROWS_WITH(force({{"tile_k", "4096"}}),
                    ContainsSubstring("shared") && limit(device.info().max_shared_memory_size));
  CHECK_THROWS_WITH(force({{"tile_m", "1024"}, {"tile_n", "1024"}}),
                    ContainsSubstring("units") && limit(device.info().max_units_per_cube));
  CHECK_THROWS_WITH(force({{"tile_m", "30"}}), ContainsSubstring("multiple of 4"));
  CHECK_THROWS_WITH(force({{"stages", "3"}}), limit(2));
}

DEVICE_TEST_CASE("vulkan: rows and matrices that lie 4 GiB apart", "[matmul][vulkan][.large]") {
  require_kernel(device, "tiled");
  if (device.info().kind == DeviceKind::Software || device.info().memory_size < 12ULL << 30) {
    SKIP("it needs a GPU with 12 GiB of memory");
  }
  const Stream stream = device.create_stream();
  constexpr std::uint64_t far = (1ULL << 32) + 16;
  const Buffer buffer = stream.allocate(2 * far + 1024);
  for (const Tensor& a : {Tensor{buffer, {DType::F16, {2, 1, 16}, {far, 16, 1}}},
                          Tensor{buffer, {DType::F16, {2, 16}, {far / 2, 1}}}}) {
    // A batch that shared its B would be folded into rows.
    const Tensor b = stream.allocate(DType::F16, a.rank() == 3 ? Shape{2, 16, 8} : Shape{16, 8});
    stream.fill(b, 1);
    stream.fill(a.sliced(0, 0, 1), 2);
    stream.fill(a.sliced(0, 1, 2), 3);
    std::vector<float> expected(8, 32);
    expected.resize(16, 48);
    for (const MatmulKernelInfo& kernel : device.matmul_kernels()) {
      if (kernel.name == "coopmat2") continue;  // It refuses tensors this large.
      INFO(kernel.name);
      const Tensor d = matmul(stream, a, b, {.out_dtype = DType::F32, .kernel = kernel.name});
      CHECK(stream.download<float>(d) == expected);
    }
  }
}

}  // namespace
}  // namespace cubedock::test

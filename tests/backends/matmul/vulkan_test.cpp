// What only the vulkan backend promises: tiles of any size that the device can run, and operands
// whose strides pass the 32 bits of its shaders' arguments.
#include "matmul/own_kernels.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cmath>
#include <random>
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

DEVICE_TEST_CASE("vulkan: every streamed variant is right on ragged linear layers",
                 "[matmul][vulkan]") {
  require_kernel(device, "streamed");
  // Most end in a partial step. The last three have whole chunks in D, and so are stored directly.
  const std::array<Problem, 6> layers{{{.m = 5, .n = 301, .k = 2056},
                                       {.m = 139, .n = 301, .k = 2056},
                                       {.m = 130, .n = 263, .k = 128, .d = dense},
                                       {.m = 171, .n = 392, .k = 1032},
                                       {.m = 171, .n = 392, .k = 136},
                                       {.m = 171, .n = 392, .k = 64}}};
  for (Problem problem : layers) {
    problem.dtype = DType::F16;
    problem.a_batch = problem.b_batch = {2};
    problem.b = by_columns;
    problem.bias = Extent::Row;
    Trial trial{device, problem};
    for (const MatmulVariant& variant : explain(device, problem).candidates) {
      if (variant.kernel == "streamed") trial.check(variant);
    }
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

DEVICE_TEST_CASE("vulkan: every kernel rounds its output to nearest even", "[matmul][vulkan]") {
  require_kernel(device, "tiled");
  for (const DType dtype : {DType::F16, DType::BF16}) {
    const Problem problem{
        .dtype = dtype, .m = 16, .n = 32, .k = 2048, .b = by_columns, .values = Values::Positive};
    Trial trial{device, problem};
    for (const MatmulKernelInfo& kernel : own_kernels(device)) {
      // With K in parts, the second pass would do the rounding.
      if (std::ranges::count(kernel.dtypes, dtype) != 0)
        trial.check({kernel.name, {{"split_k", "1"}}});
    }
  }
}

DEVICE_TEST_CASE("vulkan: a unit's loops stay short under any parameters", "[matmul][vulkan]") {
  require_kernel(device, "tiled");
  Trial trial{device, {.m = 2, .n = 3, .k = 300'001, .b = by_columns, .values = Values::Positive}};
  for (const char* kernel : {"tiled", "few_rows"}) {
    for (const char* split_k : {"1", "16384"}) {
      trial.check(
          {kernel, {{"tile_m", "4"}, {"tile_n", "4"}, {"tile_k", "4"}, {"split_k", split_k}}});
    }
  }
}

// Most values are near those that work, so that many requests pass the first checks.
Parameters random_parameters(const MatmulKernelInfo& kernel, std::mt19937& random) {
  Parameters values;
  for (const auto& [name, description] : kernel.params) {
    if (random() % 3 == 0) continue;
    const bool is_side = name.starts_with("tile");
    const auto number = random() % 8 == 0 ? 1 + random() % (1U << random() % 15)
                        : is_side         ? (4 << random() % 5) * (random() % 4 == 0 ? 3 : 1)
                                          : 1 + random() % 4;
    values[name] = name == "repack"                ? (number % 2 == 0 ? "true" : "false")
                   : name == "partition_buffering" ? (number % 2 == 0 ? "single" : "double")
                                                   : std::to_string(number);
  }
  return values;
}

bool is_quick_to_build(const Device& device, const MatmulVariant& variant) {
  const auto side = [&](const char* name) { return std::stoull(variant.params.at(name)); };
  return side("tile_m") * side("tile_n") * side("tile_k") <=
         (device.info().kind == DeviceKind::Software ? 1U << 12 : 1U << 21);
}

DEVICE_TEST_CASE("vulkan: any parameters are refused, or run rightly", "[matmul][vulkan]") {
  require_kernel(device, "tiled");
  // Each run builds a pipeline.
  const int runs_of_each_kernel = device.info().kind == DeviceKind::Software ? 2 : 8;
  std::mt19937 random{1};
  const auto up_to_bits = [&](unsigned bits) -> std::uint64_t {
    return 1 + random() % (1U << random() % (bits + 1));
  };
  const auto storage = [&] { return Storage{random() % 2 == 0, static_cast<Pitch>(random() % 3)}; };
  for (const MatmulKernelInfo& kernel : own_kernels(device)) {
    int runs = 0;
    for (int attempt = 0; attempt < 2000; ++attempt) {
      const bool is_small = attempt % 2 == 0;
      const unsigned bits = is_small ? 8 : 24;
      Problem problem{.dtype = kernel.dtypes[random() % kernel.dtypes.size()],
                      .a_batch = {up_to_bits(bits / 3)},
                      .m = up_to_bits(bits),
                      .n = up_to_bits(bits),
                      .k = up_to_bits(bits + 2),
                      .a = storage(),
                      .b = storage(),
                      .d = storage()};
      if (kernel.name == "streamed") {  // It takes only what a linear layer has.
        problem.k *= 8;
        problem.a = by_rows;
        problem.b = by_columns;
      }
      const MatmulOptions forced{.kernel = kernel.name,
                                 .params = random_parameters(kernel, random)};
      INFO(problem.describe() << '\n' << describe({forced.kernel, forced.params}));
      MatmulVariant variant;
      try {
        variant = explain_matmul(device, lay_out(problem.output(), problem.shape(), problem.d),
                                 lay_out(problem.dtype, problem.a_shape(), problem.a),
                                 lay_out(problem.dtype, problem.b_shape(), problem.b), forced)
                      .chosen;
      } catch (const Error& refusal) {
        REQUIRE(refusal.code() <= ErrorCode::Unsupported);
        continue;
      }
      REQUIRE(std::isnormal(variant.seconds));
      if (!is_small || problem.m * problem.n < 200 || !is_quick_to_build(device, variant)) continue;
      if (runs++ < runs_of_each_kernel) Trial{device, problem}.check(variant);
    }
    CHECK(runs > 0);
  }
}

DEVICE_TEST_CASE("vulkan: strides of 2^32 elements and more", "[matmul][vulkan][.large]") {
  require_kernel(device, "tiled");
  if (device.info().kind == DeviceKind::Software || device.info().memory_size < 24ULL << 30) {
    SKIP("it needs a GPU with 24 GiB of memory");
  }
  const Stream stream = device.create_stream();
  constexpr std::uint64_t far = (1ULL << 32) + 16;
  const Buffer buffer = stream.allocate(2 * far + 1024);
  const std::vector<Float16> values{Float16{1}, Float16{2}, Float16{3}, Float16{4},
                                    Float16{5}, Float16{6}, Float16{7}, Float16{8}};
  const auto cube = [&](const Tensor& dense, const Strides& strides, std::uint64_t offset) {
    const Tensor tensor{buffer, {DType::F16, {2, 2, 2}, strides, offset}};
    stream.copy(tensor, dense);
    return tensor;
  };
  const Tensor dense = stream.upload<Float16>(values, {2, 2, 2});
  const std::vector<float> expected{9, 14, 21, 30, 77, 90, 105, 122};  // A x A + 2 * A

  // The batch, the rows and the columns in turn lie far apart, in every operand.
  for (const Strides& strides : {Strides{far, 8, 1}, {8, far, 1}, {8, 1, far}, {8, 2, far}}) {
    for (const MatmulKernelInfo& kernel : own_kernels(device)) {
      for (const char* repack : {"false", "true"}) {
        MatmulOptions options{.beta = 1,
                              .c = cube(dense, strides, 64),
                              .bias = cube(dense, strides, 128),
                              .kernel = kernel.name};
        if (kernel.params.contains("repack")) options.params["repack"] = repack;
        // One refuses tensors this large, and the other a K this short.
        if ((kernel.name == "coopmat2" && strides[0] != far) || kernel.name == "streamed") continue;
        CAPTURE(strides, kernel.name, repack);
        const Tensor d{stream.allocate(2 * far + 1024), {DType::F16, {2, 2, 2}, strides}};
        matmul_into(stream, d, cube(dense, strides, 0), cube(dense, strides, 192), options);
        const Tensor result = stream.allocate(DType::F32, {2, 2, 2});
        stream.copy(result, d);
        CHECK(stream.download<float>(result) == expected);
      }
    }
  }

  // The core folds a batch of single rows that share their B into the rows of one matrix.
  const Tensor rows = cube(dense, {far, 8, 1}, 0).sliced(1, 0, 1);
  const Tensor b = dense.sliced(0, 0, 1).reshaped({2, 2});
  CHECK(stream.download<float>(matmul(stream, rows, b, {.out_dtype = DType::F32})) ==
        std::vector<float>{7, 10, 23, 34});
}

}  // namespace
}  // namespace cubedock::test

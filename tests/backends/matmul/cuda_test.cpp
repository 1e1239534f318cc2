// The cuda and hip backends propose only the variants that could win. These tests force the rest:
// every kernel that is compiled, from the lists that define them, and every value of a parameter.
#include "cuda/kernels/hopper/widths.hpp"
#include "cuda/kernels/mma_shapes.hpp"
#include "cuda_hip/kernels/shapes.hpp"
#include "hip/kernels/matrix_shapes.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>

namespace cubedock::test {
namespace {

using std::to_string;

bool has_kernel(const Device& device, const std::string& name) {
  return (device.backend() == "cuda" || device.backend() == "hip") && is_wanted(name) &&
         std::ranges::count(device.matmul_kernels(), name, &MatmulKernelInfo::name) != 0;
}

/// In all four layouts where the copy engine can read A and B, and in one where it cannot.
std::vector<Problem> in_each_layout(Problem problem) {
  std::vector<Problem> problems;
  for (const Storage& a : {by_rows, by_columns}) {
    for (const Storage& b : {by_rows, by_columns}) {
      problem.a = a;
      problem.b = b;
      problems.push_back(problem);
    }
  }
  problem.a = problem.b = problem.d = {.pitch = Pitch::Odd};
  problems.push_back(problem);
  return problems;
}

struct WgmmaType {
  DType dtype;
  Precision precision;
  std::vector<int> widths;
};

DEVICE_TEST_CASE("variants: every width of wgmma, in every type and layout", "[matmul][variants]") {
  if (!has_kernel(device, "wgmma")) SKIP("it has no wgmma");
#define CUBEDOCK_ITEM(width) width,
  const std::vector direct{CUBEDOCK_NARROW_WIDTHS(CUBEDOCK_ITEM)
                               CUBEDOCK_WIDE_WIDTHS(CUBEDOCK_ITEM)};
  const std::vector promoted{CUBEDOCK_PROMOTED_WIDTHS(CUBEDOCK_ITEM)};
  const std::vector integer{CUBEDOCK_INTEGER_WIDTHS(CUBEDOCK_ITEM)};
#undef CUBEDOCK_ITEM
  const std::vector<Parameters> arrangements{
      {{"tile_m", "64"}, {"split_k", "1"}, {"multicast", "none"}, {"transpose", "false"}},
      {{"tile_m", "128"}, {"split_k", "1"}, {"multicast", "a"}, {"transpose", "true"}},
      {{"tile_m", "128"}, {"split_k", "1"}, {"multicast", "b"}, {"transpose", "false"}},
      {{"tile_m", "64"}, {"split_k", "1"}, {"multicast", "a2b4"}, {"transpose", "false"}},
      {{"tile_m", "128"}, {"split_k", "2"}, {"reduction", "cluster"}, {"multicast", "a3b1"}},
      {{"tile_m", "64"}, {"split_k", "2"}, {"reduction", "cluster"}, {"transpose", "true"}},
      {{"tile_m", "128"}, {"split_k", "3"}, {"reduction", "scratch"}, {"transpose", "false"}}};
  using enum DType;
  using enum Precision;
  for (const auto& [dtype, precision, widths] : std::vector<WgmmaType>{{F16, Full, direct},
                                                                       {BF16, Full, direct},
                                                                       {F32, Tf32, direct},
                                                                       {F32, Split, promoted},
                                                                       {E4M3, Full, promoted},
                                                                       {I8, Full, integer}}) {
    for (const Problem& problem :
         in_each_layout({.dtype = dtype, .m = 280, .n = 296, .k = 400, .precision = precision})) {
      Trial trial{device, problem};
      for (Parameters parameters : arrangements) {
        for (const int width : widths) {
          parameters["tile_n"] = to_string(width);
          trial.check({"wgmma", parameters});
        }
      }
    }
  }
}

DEVICE_TEST_CASE("variants: every tall tile of wgmma, and every tile of dmma",
                 "[matmul][variants]") {
  if (!has_kernel(device, "wgmma")) SKIP("it has no wgmma");
#define CUBEDOCK_ITEM(width) to_string(width),
  const std::vector tall{CUBEDOCK_TALL_WIDTHS(CUBEDOCK_ITEM)};
  const std::vector tallest{CUBEDOCK_TALLEST_WIDTHS(CUBEDOCK_ITEM)};
  const std::vector dmma{CUBEDOCK_DMMA_WIDTHS(CUBEDOCK_ITEM)};
#undef CUBEDOCK_ITEM
  const std::vector<Parameters> arrangements{
      {{"split_k", "1"}, {"multicast", "none"}, {"transpose", "false"}},
      {{"split_k", "1"}, {"multicast", "a2b2"}, {"transpose", "true"}},
      {{"split_k", "3"}, {"multicast", "b"}, {"reduction", "cluster"}},
      {{"split_k", "2"}, {"reduction", "scratch"}}};
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32}) {
    const Precision precision = dtype == DType::F32 ? Precision::Tf32 : Precision::Full;
    for (const Problem& problem :
         in_each_layout({.dtype = dtype, .m = 280, .n = 296, .k = 400, .precision = precision})) {
      Trial trial{device, problem};
      for (Parameters parameters : arrangements) {
        const auto check = [&](const char* height, const std::vector<std::string>& widths) {
          parameters["tile_m"] = height;
          for (const std::string& width : widths) {
            parameters["tile_n"] = width;
            trial.check({"wgmma", parameters});
          }
        };
        check("192", tall);
        if (parameters["split_k"] != "3") check("256", tallest);
      }
    }
  }
  for (const DType dtype : {DType::F32, DType::F64}) {
    for (const Problem& problem : in_each_layout({.dtype = dtype, .m = 280, .n = 297, .k = 403})) {
      Trial trial{device, problem};
      for (const std::string& width : dmma) {
        for (const char* split_k : {"1", "2", "5"})
          trial.check({"dmma", {{"tile_n", width}, {"split_k", split_k}}});
      }
    }
  }
}

DEVICE_TEST_CASE("variants: mma leaves room for the cache that short pieces pass through",
                 "[matmul][variants]") {
  if (!has_kernel(device, "mma")) SKIP("it has no mma");
  const auto stages_for = [&](std::uint64_t k) {
    const MatmulOptions options{
        .kernel = "mma",
        .params = {{"tile_m", "128"}, {"tile_n", "64"}, {"tile_k", "64"}, {"split_k", "1"}}};
    const TensorLayout d{DType::F16, {8192, 64}}, a{DType::F16, {8192, k}}, b{DType::F16, {k, 64}};
    return std::stoi(explain_matmul(device, d, a, b, options).chosen.params.at("stages"));
  };
  if (stages_for(4096) == 2) SKIP("its shared memory holds no stage to spare");
  CHECK(stages_for(4098) < stages_for(4096));
  CHECK(stages_for(4097) == stages_for(4096));
}

DEVICE_TEST_CASE("variants: mma copies lines that start on 2, 4 and 8 bytes",
                 "[matmul][variants]") {
  if (!has_kernel(device, "mma")) SKIP("it has no mma");
  for (const DType dtype : {DType::BF16, DType::F32, DType::F64}) {
    for (const std::uint64_t extra : {1, 2, 4}) {
      for (const bool transposed : {false, true}) {
        const Storage storage{transposed, Pitch::Dense};
        const Problem problem{.dtype = dtype,
                              .m = 136 + extra,
                              .n = 144 + extra,
                              .k = 392 + extra,
                              .a = storage,
                              .b = storage};
        Trial trial{device, problem};
        for (const MatmulVariant& variant : explain(device, problem).candidates) {
          if (variant.kernel == "mma") trial.check(variant);
        }
      }
    }
  }
}

DEVICE_TEST_CASE("variants: every tile of shallow, at every misalignment of D",
                 "[matmul][variants]") {
  if (!has_kernel(device, "shallow")) SKIP("it has no shallow");
  for (const DType dtype : {DType::F16, DType::BF16}) {
    for (const std::uint64_t n : {2, 5, 121, 122, 127, 128, 263}) {
      for (const Problem& problem :
           in_each_layout({.dtype = dtype, .m = 141, .n = n, .k = 1 + n % 128})) {
        Trial trial{device, problem};
#define CUBEDOCK_CHECK(width) trial.check({"shallow", {{"tile_n", #width}}});
        CUBEDOCK_SHALLOW_WIDTHS(CUBEDOCK_CHECK)
#undef CUBEDOCK_CHECK
      }
    }
  }
}

DEVICE_TEST_CASE("variants: cubes of wgmma that run many jobs, with edges and an epilogue",
                 "[matmul][variants]") {
  if (!has_kernel(device, "wgmma")) SKIP("it has no wgmma");
  // The deeper ring of each pair leaves a plane room for one piece of the output, not two.
  const std::vector<std::array<const char*, 3>> tiles{{"128", "136", "5"}, {"128", "136", "6"},
                                                      {"192", "120", "4"}, {"192", "120", "5"},
                                                      {"256", "120", "4"}, {"256", "136", "4"}};
  for (const DType output : {DType::BF16, DType::F32}) {
    for (const Extent c : {Extent::Absent, Extent::Full}) {
      Trial trial{device,
                  {.dtype = DType::BF16,
                   .out_dtype = output,
                   .m = 2136,
                   .n = 2200,
                   .k = 264,
                   .b = by_columns,
                   .beta = c == Extent::Full ? 2.0 : 0.0,
                   .c = c}};
      for (const auto& [tile_m, tile_n, stages] : tiles) {
        for (const auto& [multicast, transpose] : {std::pair{"none", "false"}, {"a3b2", "true"}}) {
          trial.check({"wgmma",
                       {{"tile_m", tile_m},
                        {"tile_n", tile_n},
                        {"stages", stages},
                        {"multicast", multicast},
                        {"transpose", transpose}}});
        }
      }
    }
  }
}

struct Form {
  std::string kernel;
  DType dtype;
  gpu::TileShape shape;
};

std::vector<Form> compiled_forms() {
  std::vector<Form> forms;
  const char* kernel = "tiled";
#define CUBEDOCK_FORM(type, ...) forms.push_back({kernel, named(#type), {__VA_ARGS__}});
#define CUBEDOCK_RESIDENT_FORM(cubes, ...) CUBEDOCK_FORM(__VA_ARGS__)
  const auto named = [](std::string_view name) {
    return *std::ranges::find(all_dtypes, name, [](DType dtype) { return to_string(dtype); });
  };
  CUBEDOCK_TILED_SHAPES(CUBEDOCK_RESIDENT_FORM)
  kernel = "mma";
  CUBEDOCK_MMA_SHAPES(CUBEDOCK_RESIDENT_FORM)
  kernel = "mfma";
  CUBEDOCK_MFMA_SHAPES(CUBEDOCK_FORM)
  for (const char* name : {"wmma", "wmma_gfx11", "wmma_gfx12"}) {
    kernel = name;
    CUBEDOCK_WMMA_SHAPES(CUBEDOCK_FORM)
  }
#undef CUBEDOCK_RESIDENT_FORM
#undef CUBEDOCK_FORM
  return forms;
}

DEVICE_TEST_CASE("variants: every compiled tile, in every layout", "[matmul][variants]") {
  if (!has_kernel(device, "tiled")) SKIP("it is about the cuda and hip backends");
  for (const auto& [kernel, dtype, shape] : compiled_forms()) {
    if (!has_kernel(device, kernel)) continue;
    for (const Problem& problem : in_each_layout({.dtype = dtype, .m = 136, .n = 152, .k = 280})) {
      Trial trial{device, problem};
      for (const char* buffering : {"single", "double"}) {
        trial.check({kernel,
                     {{"tile_m", to_string(shape.m)},
                      {"tile_n", to_string(shape.n)},
                      {"tile_k", to_string(shape.k)},
                      {"partition_buffering", buffering}}});
      }
    }
  }
  // These have one form for each type that they list.
  for (const MatmulKernelInfo& kernel : device.matmul_kernels()) {
    if (kernel.name != "few_rows" && !kernel.name.starts_with("tiny")) continue;
    for (const DType dtype : kernel.dtypes) {
      for (const Problem& problem : in_each_layout({.dtype = dtype, .m = 19, .n = 40, .k = 70})) {
        Trial{device, problem}.check({kernel.name});
      }
    }
  }
}

DEVICE_TEST_CASE("variants: every depth of stages and every split of k", "[matmul][variants]") {
  std::vector<std::string> kernels{"wgmma", "mma",  "tiled",      "few_rows",
                                   "mfma",  "wmma", "wmma_gfx11", "wmma_gfx12"};
  std::erase_if(kernels, [&](const std::string& name) { return !has_kernel(device, name); });
  if (kernels.empty()) SKIP("it is about the cuda and hip backends");
  const std::string kernel = GENERATE_COPY(from_range(kernels));
  constexpr int max_split_k = 1024, max_cluster_size = 8;
  Trial trial{
      device,
      {.dtype = DType::F16, .out_dtype = DType::F32, .m = 9, .n = 13, .k = 66000, .b = by_columns}};
  const int max_stages = kernel == "wgmma" ? 32 : kernel == "mma" ? gpu::mma_max_stages : 0;
  for (int stages = 2; stages <= max_stages; ++stages) {
    trial.check({kernel, {{"stages", to_string(stages)}, {"split_k", "1"}}});
  }
  for (int split_k = 2; split_k <= max_split_k; ++split_k) {
    trial.check({kernel, {{"split_k", to_string(split_k)}, {"reduction", "scratch"}}});
    if (split_k > max_cluster_size || !has_kernel(device, "wgmma")) continue;
    trial.check({kernel, {{"split_k", to_string(split_k)}, {"reduction", "cluster"}}});
  }
}

DEVICE_TEST_CASE("cuda: stages that do not fit are refused for that reason", "[matmul][cuda]") {
  if (!has_kernel(device, "wgmma")) SKIP("it has no wgmma");
  const TensorLayout square{DType::F16, {512, 512}};
  for (Parameters parameters : {Parameters{{"split_k", "1"}}, Parameters{{"multicast", "a"}}}) {
    parameters["stages"] = "32";
    CHECK_THROWS_WITH(
        explain_matmul(device, square, square, square, {.kernel = "wgmma", .params = parameters}),
        Catch::Matchers::ContainsSubstring("the stages do not fit"));
  }
}

DEVICE_TEST_CASE("cuda: repeated calls of several launches keep their own arguments",
                 "[matmul][cuda][variants]") {
  if (!has_kernel(device, "wgmma")) SKIP("it has no wgmma");
  constexpr std::uint64_t m = 136, n = 72, k = 4099, calls = 60;
  const Parameters parameters =
      GENERATE(Parameters{{"split_k", "4"}, {"reduction", "scratch"}, {"multicast", "b"}},
               Parameters{{"split_k", "4"}, {"reduction", "cluster"}});
  const std::array streams{device.create_stream(), device.create_stream()};
  const auto unaligned = [&](const Shape& shape, std::uint64_t value) {
    const Tensor tensor{streams[0].allocate(2 * element_count(shape)), {DType::F16, shape}};
    streams[0].fill(tensor, static_cast<double>(value));
    return tensor;
  };
  const Tensor b = unaligned({k, n}, 1);
  std::vector<Tensor> as, ds;
  for (std::uint64_t call = 0; call < calls; ++call) {
    as.push_back(unaligned({m, k}, call));
    ds.push_back(streams[0].allocate(DType::F32, {m, n}));
  }
  const auto multiply = [&](const Stream& stream, std::uint64_t call) {
    matmul_into(stream, ds[call], as[call], b,
                {.alpha = 1.0 + call % 7, .kernel = "wgmma", .params = parameters});
  };
  for (std::uint64_t call = 20; call < calls; ++call) multiply(streams[call % 2], call);
  streams[0].replay(device.record([&](const Stream& recorder) {
    for (std::uint64_t call = 0; call < 20; ++call) multiply(recorder, call);
  }));
  for (std::uint64_t call = 0; call < calls; ++call) {
    const auto expected = static_cast<float>((1 + call % 7) * call * k);
    CHECK(std::ranges::count(streams[0].download<float>(ds[call]), expected) == m * n);
  }
}

}  // namespace
}  // namespace cubedock::test

// The kernel `portable`, forced by name. Each problem takes one type and one variant in turn,
// unless CUBEDOCK_TEST_VARIANTS=all.
#include "matmul/families.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <set>

namespace cubedock::test {
namespace {

const MatmulKernelInfo& portable_or_skip(const Device& device) {
  const auto& kernels = device.matmul_kernels();
  const auto found = std::ranges::find(kernels, "portable", &MatmulKernelInfo::name);
  if (found == kernels.end()) SKIP("it has no kernel target");
  return *found;
}

std::vector<MatmulVariant> portable_variants(const Device& device, const Problem& problem) {
  std::vector<MatmulVariant> variants =
      explain_matmul(device, lay_out(problem.output(), problem.shape(), problem.d),
                     lay_out(problem.dtype, problem.a_shape(), problem.a),
                     lay_out(problem.dtype, problem.b_shape(), problem.b), {.kernel = "portable"})
          .candidates;
  std::erase_if(variants, [](const MatmulVariant& each) { return each.kernel != "portable"; });
  REQUIRE(!variants.empty());
  return variants;
}

DEVICE_TEST_CASE("portable: the problems of each family", "[matmul][portable]") {
  const std::vector<DType>& dtypes = portable_or_skip(device).dtypes;
  const bool runs_all =
      environment_list("CUBEDOCK_TEST_VARIANTS") == std::vector<std::string>{"all"};
  // Vulkan's drivers are slow to compile.
  const std::size_t period = device.backend() == "vulkan" ? 37 : 7;
  std::size_t turn = 0;
  for (const Family& family : families) {
    for (const DType dtype : dtypes) {
      for (const Problem& problem : family.problems(dtype, device.info())) {
        if (++turn % period != 0 && !runs_all) continue;
        const std::vector<MatmulVariant> variants = portable_variants(device, problem);
        Trial trial{device, problem};
        for (std::size_t index = 0; index < variants.size(); ++index) {
          if (runs_all || index == turn / period % variants.size()) trial.check(variants[index]);
        }
      }
    }
  }
}

DEVICE_TEST_CASE("portable: every tiling and split, with a whole epilogue", "[matmul][portable]") {
  portable_or_skip(device);
  const Problem problem{.dtype = DType::F16,
                        .a_batch = {2},
                        .b_batch = {2},
                        .m = 131,
                        .n = 70,
                        .k = 530,
                        .d = by_columns,
                        .alpha = 0.5,
                        .beta = -2,
                        .c_is_d = true,
                        .bias = Extent::Row,
                        .activation = Activation::Relu};
  Trial trial{device, problem};
  std::set<std::string> seen;
  for (const MatmulVariant& variant : portable_variants(device, problem)) {
    const Parameters& params = variant.params;
    const std::size_t before = seen.size();
    seen.insert({params.at("split_k"),
                 params.at("tile_m") + params.at("matrix_units") + params.at("tile_n")});
    if (seen.size() != before) trial.check(variant);
  }
  CHECK(seen.contains("4"));
}

DEVICE_TEST_CASE("portable: a sum of over a million products is whole", "[matmul][portable]") {
  portable_or_skip(device);
  const Problem problem{.k = 1'100'003, .values = Values::Ones};
  const std::vector<MatmulVariant> variants = portable_variants(device, problem);
  Trial{device, problem}.check(
      *std::ranges::min_element(variants, {}, &MatmulVariant::scratch_size));
}

DEVICE_TEST_CASE("portable: strides of over 2^31 elements", "[matmul][portable][.large]") {
  portable_or_skip(device);
  if (device.info().kind == DeviceKind::Software) SKIP("it has no buffer this large");
  const Stream stream = device.create_stream();
  constexpr std::uint64_t far = (1ULL << 31) + 16;
  const Buffer buffer = stream.allocate(far + 16);
  const Tensor values = stream.upload<std::int64_t>(std::array{1L, 2L, 3L, 4L}, {2, 2});
  const Tensor addend = full(stream, {2, 2}, 100, DType::I32);
  for (const Strides& strides : {Strides{far, 1}, {1, far}}) {
    const Tensor a{buffer, {DType::I8, {2, 2}, strides}};
    stream.copy(a, values);
    const Tensor d = matmul(stream, a, a, {.c = addend, .bias = addend, .kernel = "portable"});
    CHECK(stream.download<std::int32_t>(d) == std::vector{207, 210, 215, 222});
  }
}

DEVICE_TEST_CASE("portable: it is chosen only where the backend's kernels cannot run",
                 "[matmul][portable]") {
  portable_or_skip(device);
  const Problem plain{.m = 20, .n = 30, .k = 40};
  const bool has_own = device.matmul_kernels().size() > 1;
  for (const MatmulVariant& candidate : explain(device, plain).candidates) {
    CHECK((candidate.kernel != "portable") == has_own);
  }
  // This backend of the tests declines any activation.
  if (device.backend() != "partial") return;
  const Problem declined{.m = 20, .n = 30, .k = 40, .activation = Activation::Relu};
  CHECK(explain(device, declined).chosen.kernel == "portable");
  check_problem(device, declined);
  const TensorLayout square{DType::F32, {8, 8}};
  CHECK_THROWS_WITH(explain_matmul(device, square, square, square,
                                   {.activation = Activation::Relu, .kernel = "tiled"}),
                    Catch::Matchers::ContainsSubstring("no activation"));
  const MatmulSelection tuned =
      tune_matmul(device, square, square, square, {.activation = Activation::Relu});
  CHECK(tuned.chosen.kernel == "portable");
  CHECK(tuned.candidates.size() > 1);
}

DEVICE_TEST_CASE("portable: a rule names it, and a graph replays it", "[matmul][portable][graph]") {
  portable_or_skip(device);
  Config config = base_config(device.backend());
  config.matmul =
      Config::parse("matmul: {rules: [{kernel: portable, params: {split_k: 4}}]}").matmul;
  const Device ruled = Runtime{config}.device(device.id());
  const Stream stream = ruled.create_stream();
  const Tensor a = ones(stream, {3, 600}), sum = zeros(stream, {3, 3});
  const Graph graph = ruled.record([&](const Stream& recorder) {
    for (const double alpha : {1, 2}) {
      matmul_into(recorder, sum, a, a.transposed(), {.alpha = alpha, .c = sum});
    }
  });
  stream.replay(graph);
  stream.replay(graph);
  CHECK(stream.download<float>(sum) == std::vector<float>(9, 3600));
  CHECK(explain_matmul(ruled, sum.layout(), a.layout(), a.transposed().layout()).chosen.kernel ==
        "portable");
}

}  // namespace
}  // namespace cubedock::test

// Plans and launches of every kernel, on each architecture.
#include "support.hpp"

#include <set>

namespace cubedock::test {
namespace {

using Names = std::set<std::string>;

struct Architecture {
  std::string target;
  Names kernels;              ///< Beside those for plain units.
  std::string code_target{};  ///< For a card that only released builds have code for.
};

std::vector<Architecture> architectures() {
  const Names tensor_cores{"mma", "shallow", "tiny_mma"};
  if (is_cuda()) {
    return {{"sm_75", {}},
            {"sm_80", tensor_cores},
            {"sm_89", tensor_cores},
            {"sm_90", {"dmma", "mma", "shallow", "tiny_mma", "wgmma"}},
            {"sm_100", tensor_cores},
            {"sm_120", tensor_cores}};
  }
  return {{"gfx908", {"mfma"}, "gfx90a"}, {"gfx90a", {"mfma"}},       {"gfx942", {"mfma"}},
          {"gfx950", {"mfma"}, "gfx942"}, {"gfx1030", {}, "gfx1100"}, {"gfx1100", {"wmma"}},
          {"gfx1201", {"wmma"}}};
}

/// Launches each candidate for a product of ones, and gives the names of their kernels.
Names launch_candidates(const Device& device, DType input, std::uint64_t m, std::uint64_t n,
                        std::uint64_t k) {
  const Stream stream = device.create_stream();
  const Tensor a = stream.allocate(input, {m, k}), b = stream.allocate(input, {n, k}).transposed();
  stream.fill(a, 1);
  stream.fill(b, 1);
  const DType output = input == DType::I8 ? DType::I32 : input == DType::F64 ? input : DType::F32;
  const Tensor d = stream.allocate(output, {m, n}), result = stream.allocate(DType::F32, {m, n});
  Names kernels;
  for (const MatmulVariant& variant :
       explain_matmul(device, d.layout(), a.layout(), b.layout()).candidates) {
    INFO(variant.kernel << " for " << to_string(input) << ", " << m << " x " << n << " x " << k);
    kernels.insert(variant.kernel);
    stream.fill(d, 0);
    matmul_into(stream, d, a, b, {.kernel = variant.kernel, .params = variant.params});
    stream.copy(result, d);
    // Nothing stands in for Hopper's own kernels: the driver has only to take their launches.
    const bool runs = variant.kernel != "wgmma" && variant.kernel != "dmma";
    REQUIRE(holds_only(stream, result, runs ? static_cast<float>(k) : 0));
  }
  return kernels;
}

TEST_CASE("each architecture has its kernels, and the driver takes every variant", "[cuda][hip]") {
  const Architecture architecture = GENERATE(from_range(architectures()));
  INFO(architecture.target);
  const Cards cards{{.targets = {architecture.target}, .code_target = architecture.code_target}};
  Names kernels, expected{"few_rows", "tiled", "tiny"};
  expected.insert(architecture.kernels.begin(), architecture.kernels.end());
  for (const DType input :
       {DType::F16, DType::BF16, DType::F32, DType::F64, DType::E4M3, DType::I8}) {
    kernels.merge(launch_candidates(cards[0], input, 130, 37, 19));
    kernels.merge(launch_candidates(cards[0], input, 8, 16, 2048));
  }
  CHECK(kernels == expected);
}

TEST_CASE("code for an older card is launched without clusters or an early start", "[cuda]") {
  const bool is_old = GENERATE(false, true);
  const Cards cards{{.targets = {"sm_90"}, .newest_code = is_old ? 80U : 90U}};
  const Device device = cards[0];
  const Stream stream = device.create_stream();
  const Tensor a = filled(stream, {8, 4096}, 1), d = filled(stream, {8, 8}, 0);
  matmul_into(stream, d, a, a.transposed(), {.kernel = "tiled", .params = {{"split_k", "4"}}});
  for (const mock::Launch& launch : driver().take_launches()) CHECK(launch.starts_early != is_old);

  const auto is_clustered = [](const MatmulVariant& variant) {
    return variant.kernel == "tiled" && variant.params.at("reduction") == "cluster";
  };
  const auto selection = explain_matmul(device, d.layout(), a.layout(), a.transposed().layout());
  CHECK(std::ranges::any_of(selection.candidates, is_clustered) != is_old);
}

TEST_CASE("kernels that became a graph get each call's arguments", "[cuda]") {
  const Cards cards{{.targets = {"sm_90"}}};
  const Stream stream = cards[0].create_stream();
  // Rows of an odd length are repacked first, so each product is several launches.
  const Tensor a = stream.allocate(DType::F16, {1024, 1023});
  std::vector<Tensor> results;
  for (int call = 0; call < 12; ++call) {
    results.push_back(matmul(stream, a, a.transposed(), {.kernel = "wgmma"}));
    const std::vector<mock::Launch> launches = driver().take_launches();
    REQUIRE(launches.size() > 1);
    const void* pointer = native_buffer(results.back()).pointer;
    const std::string_view address{reinterpret_cast<const char*>(&pointer), sizeof pointer};
    CHECK(launches.back().arguments.at(0).find(address) != std::string::npos);
  }
}

}  // namespace
}  // namespace cubedock::test

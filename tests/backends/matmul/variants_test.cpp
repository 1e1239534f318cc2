// Forces each variant that a backend proposes, whatever its cost model thinks of it.
//
// CUBEDOCK_TEST_KERNELS=name,... narrows the kernels. Where variants are costly only a sample
// runs, unless CUBEDOCK_TEST_VARIANTS=all.
#include "matmul/families.hpp"
#include "matmul/own_kernels.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <set>

namespace cubedock::test {
namespace {

using Variants = std::vector<MatmulVariant>;

// Vulkan's drivers compile each variant on first use, which takes from a tenth of a second to
// several.
bool is_sampled(const Device& device) {
  return device.backend() == "vulkan" &&
         environment_list("CUBEDOCK_TEST_VARIANTS") != std::vector<std::string>{"all"};
}

// The wanted candidates, fastest first. It needs no data.
Variants candidates_of(const Device& device, const Problem& problem) {
  INFO(problem.describe());
  Variants variants = explain(device, problem).candidates;
  CHECK(!variants.empty());
  std::erase_if(variants, [](const MatmulVariant& variant) { return !is_wanted(variant.kernel); });
  return variants;
}

// The kernels and parameter values that have run.
class Coverage {
 public:
  // Keeps the variants that add to it.
  Variants extend(Variants variants) {
    std::erase_if(variants, [&](const MatmulVariant& variant) {
      const std::size_t before = seen_.size();
      seen_.insert(variant.kernel);
      for (const auto& [name, value] : variant.params) {
        seen_.insert(fmt::format("{} {}={}", variant.kernel, name, value));
      }
      return seen_.size() == before;
    });
    return variants;
  }

 private:
  std::set<std::string> seen_;
};

void check_family(const Device& device, const Family& family, DType dtype) {
  if (!takes(device, dtype)) SKIP("it has no kernel for " << to_string(dtype));
  std::mt19937 random{static_cast<std::uint32_t>(dtype)};
  std::vector<Problem> problems = family.problems(dtype, device.info());
  if (is_sampled(device)) {
    // f16 has the most kernels. Each type draws other problems.
    std::ranges::shuffle(problems, random);
    problems.resize(std::min<std::size_t>(problems.size(), dtype == DType::F16 ? 3 : 1));
  }
  for (const Problem& problem : problems) {
    Variants variants = candidates_of(device, problem);
    if (variants.empty()) continue;
    if (is_sampled(device)) {
      std::ranges::shuffle(variants, random);
      variants = first_of_each_kernel(variants);
    }
    Trial trial{device, problem};
    for (const MatmulVariant& variant : variants) trial.check(variant);
  }
}

// A test case for each family and type, so that shards can share them out.
struct FamilyTest final : Catch::ITestInvoker {
  FamilyTest(const Family& family, DType dtype) : family(family), dtype(dtype) {}
  void invoke() const override {
    for_each_device([&](const Device& device) { check_family(device, family, dtype); });
  }

  const Family& family;
  DType dtype;
};

[[maybe_unused]] const bool registered = [] {
  for (const Family& family : families) {
    for (const DType dtype : all_dtypes) {
      if (!is_float(dtype) && dtype != DType::I8) continue;
      const std::string name = fmt::format("variants: {} in {}", family.name, to_string(dtype));
      const std::string tags = fmt::format("[matmul][variants][families][{}]", to_string(dtype));
      const Catch::AutoReg registration{Catch::Detail::make_unique<FamilyTest>(family, dtype),
                                        CATCH_INTERNAL_LINEINFO,
                                        "",
                                        {name, tags}};
    }
  }
  return true;
}();

DEVICE_TEST_CASE("variants: every kernel and parameter value", "[matmul][variants]") {
  std::mt19937 random{1};
  Coverage coverage;
  std::set<std::string> kernels;
  for (const DType dtype : input_types(device)) {
    for (const Family& family : families) {
      for (const Problem& problem : family.problems(dtype, device.info())) {
        Variants variants = candidates_of(device, problem);
        for (const MatmulVariant& variant : variants) kernels.insert(variant.kernel);
        // Elsewhere the families have run them all.
        if (!is_sampled(device)) continue;
        std::ranges::shuffle(variants, random);
        variants = coverage.extend(variants);
        if (variants.empty()) continue;
        Trial trial{device, problem};
        for (const MatmulVariant& variant : variants) trial.check(variant);
      }
    }
  }
  for (const MatmulKernelInfo& kernel : own_kernels(device)) {
    INFO("no problem of any family reaches the kernel " << kernel.name);
    if (is_wanted(kernel.name)) CHECK(kernels.contains(kernel.name));
  }
}

// Sums of reals differ with their order, so these show any change in it.
std::vector<Problem> order_sensitive_problems(const Device& device) {
  std::vector<Problem> problems;
  for (const DType dtype : {DType::F32, DType::F16}) {
    problems.push_back({.dtype = dtype,
                        .out_dtype = DType::F32,
                        .m = 70,
                        .n = 136,
                        .k = 2100,
                        .values = Values::Reals});
  }
  if (is_sampled(device)) return problems;
  problems.push_back({.dtype = DType::BF16,
                      .out_dtype = DType::F32,
                      .m = 4,
                      .n = 520,
                      .k = 8200,
                      .b = by_columns,
                      .values = Values::Reals});
  return problems;
}

Variants forced_variants(const Device& device, const Problem& problem) {
  const Variants variants = candidates_of(device, problem);
  return is_sampled(device) ? Coverage{}.extend(variants) : variants;
}

DEVICE_TEST_CASE("variants: each gives the same bits on every run", "[matmul][variants]") {
  for (const Problem& problem : order_sensitive_problems(device)) {
    Trial trial{device, problem};
    for (const MatmulVariant& variant : forced_variants(device, problem)) {
      trial.check(variant);
      const Bytes first = trial.output();
      INFO(problem.describe() << '\n' << describe(variant));
      for (int run = 0; run < 2; ++run) {
        trial.check(variant);
        CHECK((trial.output() == first));
      }
    }
  }
}

DEVICE_TEST_CASE("variants: single and double buffering give the same bits", "[matmul][variants]") {
  int pairs = 0;
  for (const Problem& problem : order_sensitive_problems(device)) {
    Trial trial{device, problem};
    for (MatmulVariant variant : forced_variants(device, problem)) {
      // Whatever can keep two fragments can keep one.
      const auto buffering = variant.params.find("partition_buffering");
      if (buffering == variant.params.end() || buffering->second != "double") continue;
      trial.check(variant);
      const Bytes doubled = trial.output();
      buffering->second = "single";
      trial.check(variant);
      INFO(problem.describe() << '\n' << describe(variant));
      CHECK((trial.output() == doubled));
      ++pairs;
    }
  }
  if (is_wanted("tiled")) CHECK(pairs > 0);
}

}  // namespace
}  // namespace cubedock::test

// The host's side of the cuda plugin's attention: what it offers, and that the driver takes it.
#include "support.hpp"

#include <cubedock/attention.hpp>

#include <algorithm>
#include <set>

namespace cubedock::test {
namespace {

Facts attention_facts(std::uint64_t queries, std::uint64_t head_size) {
  Facts facts{find_operation("attention")};
  facts.set("dtype", "f16").set("batch", 2).set("kv_heads", 2).set("group", 7);
  return facts.set("queries", queries).set("keys", 1000).set("head_size", head_size);
}

/// The kernels that `work` launches, each up to its first underscore.
std::vector<std::string> launched_by(const Stream& stream, const std::function<void()>& work) {
  stream.synchronize();
  static_cast<void>(driver().take_launches());
  work();
  stream.synchronize();
  std::vector<std::string> names;
  for (const mock::Launch& launch : driver().take_launches()) {
    names.push_back(launch.kernel.substr(0, launch.kernel.find('_')));
  }
  return names;
}

TEST_CASE("the driver takes every variant of attention, on each architecture", "[cuda]") {
  const std::string target = GENERATE("sm_80", "sm_89", "sm_90", "sm_120");
  const Cards cards{{.targets = {target}}};
  const Stream stream = cards[0].create_stream();
  std::set<std::string> kernels, expected{"mma"};
  if (target == "sm_90") expected.insert("wgmma");
  for (const Facts& facts : {attention_facts(1, 64), attention_facts(5, 80).set("page_size", 16),
                             attention_facts(1, 128).set("cache", "q8_0"),
                             attention_facts(90, 256).set("mask", "additive")}) {
    const OperationTrial trial{stream, facts};
    for (const KernelVariant& variant : explain_operation(cards[0], facts).candidates) {
      INFO(variant.kernel << " on " << target << " for " << facts.describe());
      kernels.insert(variant.kernel);
      const auto names =
          launched_by(stream, [&] { trial.run(stream, 0, {variant.kernel, variant.params}); });
      CHECK(std::ranges::count(names, variant.kernel) == 1);
      CHECK((names.back() == "merge") ==
            (variant.params.at("parts") != variant.params.at("cluster")));
    }
  }
  CHECK(kernels == expected);
}

TEST_CASE("attention prepares only what its kernel cannot read", "[cuda]") {
  using Names = std::vector<std::string>;
  const Cards cards{{.targets = {"sm_90"}}};
  const Stream stream = cards[0].create_stream();
  const Tensor cache = stream.allocate(DType::F16, {1, 2048, 8, 128}).permuted({0, 2, 1, 3});
  const auto attend = [&](DType dtype, const AttentionOptions& options) {
    const Tensor q = stream.allocate(dtype, {1, 2048, 32, 128}).permuted({0, 2, 1, 3});
    return launched_by(stream,
                       [&] { static_cast<void>(attention(stream, q, cache, cache, options)); });
  };
  CHECK(attend(DType::F16, {.causal = true}) == Names{"wgmma"});
  CHECK(attend(DType::F32, {}) == Names{"prepare", "wgmma"});
  CHECK(attend(DType::F16, {.mask = stream.allocate(DType::F16, {2048, 2048})}) ==
        Names{"prepare", "wgmma"});
}

TEST_CASE("the portable kernels run the attention that the plugin declines", "[cuda]") {
  const Cards cards{{.targets = {"sm_90"}}};
  for (const Facts& facts : {attention_facts(1, 64).set("dtype", "f32"), attention_facts(1, 20)}) {
    CHECK_FALSE(explain_operation(cards[0], facts).chosen.kernel.ends_with("mma"));
  }
}

}  // namespace
}  // namespace cubedock::test

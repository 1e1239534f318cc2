// The operations' kernels are in the language. The mock assembles their PTX, and checks the launch.
#include "support.hpp"

#include <set>

namespace cubedock::test {
namespace {

TEST_CASE("each operation's choice is assembled and launched", "[cuda]") {
  // The first has no instruction for bf16.
  const std::string target = GENERATE("sm_75", "sm_90");
  const Cards cards{{.targets = {target}}};
  const Stream stream = cards[0].create_stream();
  for (const OperationInfo* operation : list_operations()) {
    Facts facts{*operation};
    facts.set("dtype", "bf16");
    for (const FactInfo& fact : operation->facts) {
      if (fact.kind == FactKind::Size && !fact.fallback) facts.set(fact.name, 64);
    }
    INFO(operation->name << " on " << target);
    const OperationTrial trial{stream, facts};
    stream.synchronize();
    static_cast<void>(driver().take_launches());
    trial.run(stream, 0);
    stream.synchronize();
    CHECK(!driver().take_launches().empty());
  }
}

TEST_CASE("the driver takes every variant of the quantised products", "[cuda]") {
  const std::string target = GENERATE("sm_80", "sm_89", "sm_90", "sm_120");
  const Cards cards{{.targets = {target}}};
  const Stream stream = cards[0].create_stream();
  std::set<std::string> kernels, expected{"few_rows"};
  if (target == "sm_90") expected.insert("wgmma");
  for (const auto& [format, experts] : {std::pair{"q6_k", 1}, {"bf16", 4}}) {
    Facts facts{find_operation("quantized_matmul")};
    facts.set("dtype", "bf16").set("format", format).set("experts", experts);
    facts.set("m", 20).set("n", 288).set("k", 2048);
    const OperationTrial trial{stream, facts};
    for (const KernelVariant& variant : explain_operation(cards[0], facts).candidates) {
      kernels.insert(variant.kernel);
      trial.run(stream, 0, {variant.kernel, variant.params});
    }
    stream.synchronize();
  }
  CHECK(kernels == expected);
}

}  // namespace
}  // namespace cubedock::test

// The operations' kernels are in the language. The mock assembles their PTX, and checks the launch.
#include "support.hpp"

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

}  // namespace
}  // namespace cubedock::test

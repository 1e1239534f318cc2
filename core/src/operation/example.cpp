#include "operation/example.hpp"

#include "support/fail.hpp"

#include <utility>

namespace cubedock::detail {

Facts completed(const Operation& operation, Facts facts) {
  for (const FactInfo& fact : operation.info.facts) {
    if (fact.kind == FactKind::Derived && facts.has(fact.name)) {
      reject("{}: {} follows from the operands, and cannot be given", operation.info.name,
             fact.name);
    }
    if (fact.fallback && !facts.has(fact.name)) facts.set(fact.name, *fact.fallback);
  }
  operation.complete(facts);
  for (const FactInfo& fact : operation.info.facts) {
    if (fact.kind != FactKind::Derived) static_cast<void>(facts.number(fact.name));
  }
  return facts;
}

ExampleCall::ExampleCall(const Operation& operation, Example example)
    : operation_(operation), example_(std::move(example)) {
  views_.reserve(example_.operands.size());
  for (const std::optional<TensorLayout>& layout : example_.operands) {
    const View& view = views_.emplace_back(layout ? view_of(*layout) : View{});
    operands_.push_back(layout ? &view : nullptr);
  }
}

void ExampleCall::place(std::span<const View> memory) {
  for (std::size_t operand = 0; operand < views_.size(); ++operand) {
    views_[operand].block = memory[operand].block;
    views_[operand].offset = memory[operand].offset;
  }
}

Call ExampleCall::call(const KernelRequest& request, std::span<const Scalar> scalars) const {
  return {operation_, example_.roles, operands_,     example_.settings,
          scalars,    request.kernel, request.params};
}

}  // namespace cubedock::detail

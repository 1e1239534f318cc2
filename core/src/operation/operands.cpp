#include "operation/operands.hpp"

#include "execution/tensors/overlap.hpp"
#include "support/fail.hpp"

namespace cubedock::detail {
namespace {

std::string name_of(const Call& call, std::size_t operand) {
  return fmt::format("{}: {}", call.operation.info.name, call.roles[operand].name);
}

[[gnu::cold]] void check_owner(const DeviceContext& device, const Call& call, std::size_t operand) {
  device.check_owns(call.operands[operand]->block, name_of(call, operand));
}

/// For two that overlap, and are not plainly the same. An input may yet be the output, but for
/// leading axes of extent 1 that broadcasting adds.
[[gnu::cold]] void check_in_place(const Call& call, std::size_t operand, std::size_t output) {
  View input = *call.operands[operand];
  while (input.rank < call.operands[output]->rank) input.insert_axis(0);
  if (call.roles[operand].use != OperandUse::ReadInPlace ||
      !same_elements(*call.operands[output], input)) {
    reject("{} overlaps {}", name_of(call, operand), call.roles[output].name);
  }
}

/// The usual case, which needs no look at the strides: two blocks of the pools share no memory.
bool has_own_bytes(const View& view, const View& other) {
  return view.block != other.block && view.block != nullptr && view.block->pool != nullptr &&
         other.block->pool != nullptr;
}

void check_apart(const Call& call, std::size_t output) {
  const std::span<const View* const> operands = call.operands;
  const View& written = *operands[output];
  for (std::size_t other = 0; other < operands.size(); ++other) {
    const View* view = operands[other];
    if (view == nullptr || other == output) continue;
    if (has_own_bytes(*view, written)) continue;
    if (call.roles[other].use == OperandUse::ReadInPlace && same_elements(written, *view)) continue;
    if (overlap(written, *view)) check_in_place(call, other, output);
  }
}

}  // namespace

void check_memory(const DeviceContext& device, const Call& call) {
  const std::span<const View* const> operands = call.operands;
  for (std::size_t operand = 0; operand < operands.size(); ++operand) {
    const View* view = operands[operand];
    if (view == nullptr || view->block == nullptr) continue;
    if (!device.owns(*view->block)) check_owner(device, call, operand);
    if (call.roles[operand].is_output()) check_apart(call, operand);
  }
}

Lowering check_and_lower(const Call& call) {
  if (call.operands.size() > max_operands) {
    reject("{}: a call has up to {} operands, not {}", call.operation.info.name, max_operands,
           call.operands.size());
  }
  Lowering lowering = call.operation.lower(call);
  for (std::size_t operand = 0; operand < call.operands.size(); ++operand) {
    const View* view = call.operands[operand];
    if (view != nullptr && call.roles[operand].is_output() && overlaps_itself(*view)) {
      reject("{} overlaps itself", name_of(call, operand));
    }
  }
  return lowering;
}

}  // namespace cubedock::detail

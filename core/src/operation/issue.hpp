// The last two steps of a call: order it, and launch it.
#pragma once

#include "operation/operation.hpp"
#include "support/access.hpp"

#include <array>
#include <memory>
#include <string>

namespace cubedock::detail {

/// All that is kept of a call, so that the next one like it can be issued at once.
struct PreparedCall {
  std::unique_ptr<Plan> plan{};  ///< Null where nothing runs.
  OuterAxes outer{};
  std::uint64_t scratch_size = 0;
  std::string description{};  ///< Empty unless the log or the timeline wants it.
};

/// Checks nothing.
[[gnu::always_inline]] inline void issue(StreamState& stream, const Call& call,
                                         const PreparedCall& prepared, const Buffer& scratch) {
  const std::size_t count = call.operands.size();
  // This runs at every call, so the arrays are filled only as far as they are used.
  std::array<cubedock_address, max_operands> addresses;
  std::array<BlockAccess, max_operands + 1> accesses;
  std::size_t access_count = 0;
  for (std::size_t operand = 0; operand < count; ++operand) {
    const View* view = call.operands[operand];
    if (view == nullptr || view->block == nullptr) {
      addresses[operand] = {};
      continue;
    }
    addresses[operand] = view->address();
    accesses[access_count++] = {view->block, call.roles[operand].is_output()};
  }
  cubedock_address scratch_address{};
  if (Block* block = Access::block(scratch)) {
    scratch_address = {block->page->memory.handle, block->offset};
    accesses[access_count++] = {block, true};
  }

  const Command command = stream.begin({call.operation.info.name, prepared.description},
                                       {accesses.data(), access_count});
  const Launch launch{stream, command, {addresses.data(), count}, scratch_address, call.scalars};
  const OuterAxes& outer = prepared.outer;
  if (outer.rank == 0) return prepared.plan->launch(launch);
  for_each_index(outer.shape, outer.rank, [&](const Extents& index) {
    for (std::size_t operand = 0; operand < count; ++operand) {
      if (addresses[operand].memory == nullptr) continue;
      addresses[operand] = call.operands[operand]->address();
      for (std::size_t axis = 0; axis < outer.rank; ++axis) {
        addresses[operand].offset += index[axis] * outer.byte_strides[operand][axis];
      }
    }
    prepared.plan->launch(launch);
  });
}

}  // namespace cubedock::detail

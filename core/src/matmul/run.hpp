// Handing a plan its arguments.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"
#include "matmul/call.hpp"
#include "support/access.hpp"

#include <boost/container/static_vector.hpp>

#include <string>
#include <string_view>

namespace cubedock::detail {

struct MatmulPlan {
  Owned<cubedock_matmul_plan> handle;
  std::uint64_t scratch_size;
  bool is_binding;  ///< The caller or a rule named it, so no other may stand in.
  std::string description;
};

class MatmulRun {
 public:
  MatmulRun(double alpha, double beta) {
    arguments_.struct_size = sizeof arguments_;
    arguments_.alpha = alpha;
    arguments_.beta = beta;
  }

  void bind(std::size_t operand, const View& view) {
    address(operand) = view.address();
    accesses_.push_back({view.block, operand == D});
  }

  [[nodiscard]] cubedock_address& address(std::size_t operand) {
    return arguments_.*address_of[operand];
  }

  [[nodiscard]] Command begin(StreamState& stream, const Buffer& scratch,
                              std::string_view description) {
    if (Block* block = Access::block(scratch)) {
      arguments_.scratch = {block->page->memory.handle, block->offset};
      accesses_.push_back({block, true});
    }
    return stream.begin({"matmul", description}, {accesses_.data(), accesses_.size()});
  }

  void issue(const Driver& driver, const Command& command, cubedock_matmul_plan* plan) const {
    driver.call("run a matmul", driver.matmul->run, command.stream, plan, &arguments_);
  }

 private:
  cubedock_matmul_arguments arguments_{};
  boost::container::static_vector<BlockAccess, operand_count + 1> accesses_;
};

/// Issues the call with a plan for its problem.
inline void issue(StreamState& stream, const MatmulCall& call, cubedock_matmul_plan* plan,
                  const Buffer& scratch, std::string_view description = {}) {
  MatmulRun run{call.alpha, call.beta};
  for (std::size_t operand = 0; operand < operand_count; ++operand) {
    if (call.has(operand)) run.bind(operand, call.operands[operand]);
  }
  const Command command = run.begin(stream, scratch, description);
  for_each_index(call.operands[D].shape, call.operands[D].rank, [&](const Extents& index) {
    for (std::size_t operand = 0; operand < operand_count; ++operand) {
      const View& view = call.operands[operand];
      if (call.has(operand))
        run.address(operand).offset = view.address().offset + offset_of(view, index);
    }
    run.issue(stream.driver(), command, plan);
  });
}

}  // namespace cubedock::detail

#include "graph/plan.hpp"

#include "backend/memory.hpp"

#include <algorithm>

namespace cubedock::ggml {
namespace {

/// Calls `visit` with each source whose memory a step reads.
template <class Visit>
void for_each_input(std::span<const Node> nodes, const Visit& visit) {
  for (const Node node : nodes) {
    for_each_source(node, [&](Node source) {
      if (std::ranges::find(nodes, root_of(source)) == nodes.end()) visit(source);
    });
  }
}

/// ggml gives a result the memory of what the nodes before it have finished with. Once those are
/// one step with it, they have not.
bool is_in_the_way(const Output& output, Node source) {
  const Node node = output.node;
  if (root_of(node)->buffer != root_of(source)->buffer) return false;
  const std::uint64_t written = Memory::offset_of(node), read = Memory::offset_of(source);
  if (written >= read + ggml_nbytes(source) || read >= written + ggml_nbytes(node)) return false;
  return written != read || !has_same_order(node, source) ||
         std::ranges::find(output.may_replace, source) == output.may_replace.end();
}

}  // namespace

Plan::Plan(const DeviceInfo& device, const ggml_cgraph& graph) : nodes_(graph) {
  for (std::size_t position = 0; position < node_count(); position += steps_.back().nodes.size()) {
    std::optional<Matched> matched = longest_match(device, nodes_, position);
    if (!matched) {
      const Node node = nodes_.work()[position];
      throw Error(ErrorCode::Unsupported, std::string{"the node '"} + node->name +
                                              "' is a form of " + ggml_op_desc(node) +
                                              " that the backend declines");
    }
    steps_.push_back(std::move(*matched));
  }
  agree_on_types();
}

void Plan::agree_on_types() {
  for (const Matched& matched : steps_) {
    const std::vector<Preference>& all = matched.step.preferences;
    for_each_input(matched.nodes, [&](Node source) {
      const auto own = std::ranges::find(all, source, &Preference::source);
      const auto dtype = own != all.end() ? std::optional{own->dtype} : std::nullopt;
      std::optional<DType>& agreed = preferred_.try_emplace(root_of(source), dtype).first->second;
      if (agreed != dtype) agreed.reset();
    });
  }
}

std::uint64_t Plan::issue(const Stream& stream, Formulas& formulas) const {
  Frame frame{stream, formulas, nodes_};
  std::size_t position = 0;
  for (const Matched& matched : steps_) {
    issue_step(frame, matched);
    position += matched.nodes.size();
    frame.release_before(position);
  }
  return frame.scratch_size();
}

void Plan::issue_step(Frame& frame, const Matched& matched) const {
  std::vector<Tensor> outputs;
  std::vector<std::pair<Node, Tensor>> detours;
  for (const Output& output : matched.step.outputs) {
    const Node node = output.node;
    if (output.is_direct) {
      outputs.emplace_back();
      continue;
    }
    bool is_blocked = false;
    for_each_input(matched.nodes, [&](Node source) {
      is_blocked |= !frame.has_moved(source) && is_in_the_way(output, source);
    });
    const Nodes::Private* root = nodes_.private_root(node);
    const bool may_move = root != nullptr && !root->is_updated;
    const auto wish = preferred_.find(node);
    const bool is_narrow = may_move && node->type == GGML_TYPE_F32 && output.narrow &&
                           wish != preferred_.end() && wish->second == output.narrow;
    if (!is_blocked && !is_narrow) {
      outputs.push_back(frame.tensor(node));
      continue;
    }
    const auto [a, b, c, columns] = extents_of(node);
    const DType dtype = (is_narrow ? output.narrow : dtype_for(node->type)).value();
    outputs.push_back(frame.scratch(dtype, {a, b, c, columns}));
    if (may_move) {
      frame.move(node, outputs.back().reshaped({a * b * c, columns}));
    } else {
      detours.emplace_back(node, outputs.back());
    }
  }
  matched.step.run(frame, outputs);
  for (const auto& [node, result] : detours) frame.stream.copy(frame.tensor(node), result);
}

}  // namespace cubedock::ggml

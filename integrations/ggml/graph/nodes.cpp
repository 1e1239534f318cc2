#include "graph/nodes.hpp"

#include <ggml-impl.h>

namespace cubedock::ggml {
namespace {

bool stays_in_rows(const Operand& view) {
  const std::uint64_t row = view.root->nb[1];
  std::uint64_t last = view.offset % row;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
    last += (view.shape[axis] - 1) * (view.strides[axis] % row);
  return last < row;
}

}  // namespace

bool has_work(Node node) {
  switch (node->op) {
    case GGML_OP_NONE:
    case GGML_OP_VIEW:
    case GGML_OP_RESHAPE:
    case GGML_OP_PERMUTE:
    case GGML_OP_TRANSPOSE: return false;
    case GGML_OP_SET_ROWS: return !ggml_is_empty(node->src[0]);
    default: return !ggml_is_empty(node);
  }
}

Nodes::Nodes(const ggml_cgraph& graph) {
  std::copy_if(graph.nodes, graph.nodes + graph.n_nodes, std::back_inserter(work_), is_computed);
  find_private_roots(graph);
  for (std::size_t position = 0; position < work_.size(); ++position) {
    const Node node = work_[position];
    const auto use = [&](Node view) {
      const auto found = private_.find(root_of(view));
      if (found == private_.end()) return;
      found->second.last_use = position;
      found->second.is_updated |= view == node && node->view_src != nullptr;
      found->second.may_have_pitch &= stays_in_rows(view);
    };
    use(node);
    for_each_source(node, use);
  }
}

const Nodes::Private* Nodes::private_root(Node node) const {
  const auto found = private_.find(root_of(node));
  return found != private_.end() ? &found->second : nullptr;
}

/// The graph may be a part of a larger one, whose counts of uses it has.
void Nodes::find_private_roots(const ggml_cgraph& graph) {
  if (work_.empty() || graph.use_counts == nullptr) return;
  for (const Node node : work_) {
    if (node->view_src == nullptr) private_.try_emplace(node);
  }
  std::unordered_map<Node, int> readers;
  for (const Node node : std::span{graph.nodes, graph.nodes + graph.n_nodes})
    for_each_source(node, [&](Node source) { ++readers[source]; });

  for (int index = 0; index < graph.n_nodes; ++index) {
    const Node node = graph.nodes[index];
    const int own = readers[node];
    const auto all = ggml_node_get_use_count(&graph, index) - std::ranges::count(node->src, node);
    if (own == 0 || own != all || (node->flags & GGML_TENSOR_FLAG_OUTPUT) != 0)
      private_.erase(root_of(node));
  }
  // llama-imatrix stops the graph at each product, and then looks at its sources.
  const Node last = graph.nodes[graph.n_nodes - 1];
  if (last->op == GGML_OP_MUL_MAT || last->op == GGML_OP_MUL_MAT_ID)
    for_each_source(last, [&](Node source) { private_.erase(root_of(source)); });
}

}  // namespace cubedock::ggml

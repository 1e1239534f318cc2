// The nodes of a graph that do work, and who can see their results.
#pragma once

#include "graph/operand.hpp"

#include <unordered_map>
#include <vector>

namespace cubedock::ggml {

/// False for a leaf, a view, and an operation that writes no element.
[[nodiscard]] bool has_work(Node node);
/// The same, and false too for a branch that the graph does not take.
[[nodiscard]] inline bool is_computed(Node node) {
  return (node->flags & GGML_TENSOR_FLAG_COMPUTE) != 0 && has_work(node);
}

/// Calls `visit` with each source. A cast names itself as one, which does not count.
template <class Visit>
void for_each_source(Node node, const Visit& visit) {
  for (const Node source : node->src) {
    if (source != nullptr && source != node) visit(source);
  }
}

class Nodes {
 public:
  /// A root that only this graph's nodes read. It need not be stored where ggml put it, or at all.
  struct Private {
    std::size_t last_use = 0;    ///< The position of the last node that reads or writes it.
    bool is_updated = false;     ///< A later node writes it in place.
    bool may_have_pitch = true;  ///< No view of it runs from one row into the next.
  };

  explicit Nodes(const ggml_cgraph& graph);
  /// One node, whose result anyone may read.
  explicit Nodes(Node node) : work_{node} {}

  [[nodiscard]] const std::vector<Node>& work() const { return work_; }
  /// Null unless the node's root is private.
  [[nodiscard]] const Private* private_root(Node node) const;

 private:
  void find_private_roots(const ggml_cgraph& graph);

  std::vector<Node> work_;
  std::unordered_map<Node, Private> private_;
};

}  // namespace cubedock::ggml

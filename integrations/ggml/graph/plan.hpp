// A graph as a list of steps.
#pragma once

#include "graph/frame.hpp"
#include "graph/match.hpp"

namespace cubedock::ggml {

/// It refers to the graph's nodes, and so lasts only while they are unchanged.
class Plan {
 public:
  /// Throws if no pattern takes some node.
  Plan(const DeviceInfo& device, const ggml_cgraph& graph);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  [[nodiscard]] std::size_t node_count() const { return nodes_.work().size(); }
  [[nodiscard]] std::size_t step_count() const { return steps_.size(); }

  /// Gives the sum of the sizes of the scratch memory that the steps took.
  std::uint64_t issue(const Stream& stream, Formulas& formulas) const;

 private:
  void agree_on_types();
  void issue_step(Frame& frame, const Matched& matched) const;

  Nodes nodes_;
  std::vector<Matched> steps_;
  /// For each root that a step reads, the type that all its readers prefer, if there is one.
  std::unordered_map<Node, std::optional<DType>> preferred_;
};

}  // namespace cubedock::ggml

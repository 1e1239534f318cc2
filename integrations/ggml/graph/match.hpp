// How nodes become steps. A *pattern* takes as many nodes as it can from some position on, and
// gives their step. The pattern that takes the most wins, so an operation and its fusions are one
// piece of code.
#pragma once

#include "graph/nodes.hpp"
#include "graph/step.hpp"

#include <initializer_list>

namespace cubedock::ggml {

/// Says that a source is the result of a node that has been taken, perhaps reshaped.
struct Link {
  Link(Node taken = nullptr) : node(taken) {}  // NOLINT(google-explicit-constructor)

  Node node;
  bool is_any_view = false;
};

/// The same, for any view of the result. The pattern must check which.
[[nodiscard]] inline Link view_of(Node node) {
  Link link{node};
  link.is_any_view = true;
  return link;
}

class Match {
 public:
  Match(const DeviceInfo& device, const Nodes& nodes, std::size_t first, std::size_t end)
      : device_(device), nodes_(nodes), first_(first), next_(first), end_(end) {}

  [[nodiscard]] const DeviceInfo& device() const { return device_; }
  /// The most units that a cube may have.
  [[nodiscard]] std::int64_t max_units() const;
  /// Whether the device is faster with 16-bit activations, where it has so many rows of them.
  [[nodiscard]] bool gains_by_narrowing(std::int64_t rows) const;

  /// Null at the end.
  [[nodiscard]] Node next() const { return next_ < end_ ? nodes_.work()[next_] : nullptr; }
  [[nodiscard]] std::span<const Node> taken() const {
    return std::span{nodes_.work()}.subspan(first_, next_ - first_);
  }

  /// Takes the next node, whatever it reads.
  Node take() { return nodes_.work()[next_++]; }
  /// Takes the next node if it has that operation and passes the test, or gives null. Its first
  /// sources must be as linked, and the others ready.
  template <class Test>
  Node take(ggml_op op, std::initializer_list<Link> links, const Test& test) {
    return continues(op, links) && test(next()) ? take() : nullptr;
  }
  Node take(ggml_op op, std::initializer_list<Link> links = {}) {
    return continues(op, links) ? take() : nullptr;
  }

  /// Whether no node that has been taken writes it.
  [[nodiscard]] bool is_ready(Node source) const;
  /// Whether anything reads it after the nodes that have been taken.
  [[nodiscard]] bool is_needed(Node node) const;

 private:
  [[nodiscard]] bool continues(ggml_op op, std::initializer_list<Link> links) const;

  const DeviceInfo& device_;
  const Nodes& nodes_;
  std::size_t first_, next_, end_;
};

/// One that gives nothing, or whose step leaves out a result that is needed, is tried again with a
/// node less than it took. So it may take nodes first, and check them afterwards.
using Pattern = std::optional<Step> (*)(Match& match);

struct Matched {
  Step step;
  std::span<const Node> nodes;
};

/// Nothing where no pattern takes the node at that position.
[[nodiscard]] std::optional<Matched> longest_match(const DeviceInfo& device, const Nodes& nodes,
                                                   std::size_t first);

/// Whether the node could run by itself.
[[nodiscard]] bool can_compute(const DeviceInfo& device, Node node);

}  // namespace cubedock::ggml

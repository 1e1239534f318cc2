// Where a graph's values are while it runs: where ggml put them, or in scratch memory.
#pragma once

#include "graph/nodes.hpp"

#include <cubedock/fusion.hpp>
#include <cubedock/quantized_matmul.hpp>

#include <map>

namespace cubedock::ggml {

/// Fused functions, each under words that tell it from all others.
using Formulas = std::map<std::vector<std::uintptr_t>, FusedFunction>;

/// The same elements with only the last `rank` axes. The others have the extent 1.
[[nodiscard]] Tensor with_rank(const Tensor& tensor, std::size_t rank);

class Frame {
 public:
  Frame(const Stream& own_stream, Formulas& known, const Nodes& nodes)
      : stream(own_stream), formulas(known), nodes_(nodes) {}

  /// It has rank 4, and a narrower type than the node's if its reader prefers one.
  [[nodiscard]] Tensor tensor(const Operand& operand) const;
  /// No tensor for null.
  [[nodiscard]] Tensor optional_tensor(Node node) const {
    return node != nullptr ? tensor(node) : Tensor{};
  }
  /// The bytes of a quantised operand's rows.
  [[nodiscard]] Tensor bytes(const Operand& operand) const;
  [[nodiscard]] QuantizedTensor blocks(Node node) const;
  /// To be read only, as it may be repacked. `leading` takes the place of the first two axes.
  [[nodiscard]] Weights weights(Node node, Shape leading) const;

  [[nodiscard]] Tensor scratch(DType dtype, const Shape& shape);
  /// All that has been asked for.
  [[nodiscard]] std::uint64_t scratch_size() const { return scratch_size_; }

  [[nodiscard]] bool has_moved(Node node) const { return moved_.contains(root_of(node)); }
  /// Whether `move` may be given the node, with rows that lie apart.
  [[nodiscard]] bool may_move_apart(Node node) const;
  /// From now on the node's readers are given `home`, which has rank 2.
  void move(Node node, Tensor home) { moved_.insert_or_assign(node, std::move(home)); }
  /// Lets go of what no node from that position on reads.
  void release_before(std::size_t position);

  const Stream& stream;
  Formulas& formulas;

 private:
  const Nodes& nodes_;
  std::map<Node, Tensor> moved_;
  std::uint64_t scratch_size_ = 0;
};

}  // namespace cubedock::ggml

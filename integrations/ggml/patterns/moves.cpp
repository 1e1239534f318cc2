#include "patterns/patterns.hpp"

#include <cubedock/creation.hpp>
#include <cubedock/sort.hpp>

namespace cubedock::ggml {
namespace {

/// The elements keep their order, whatever the shapes are.
void copy_in_order(Frame& frame, const Tensor& y, const Tensor& x) {
  if (y.shape() == x.shape()) return frame.stream.copy(y, x);
  if (y.is_contiguous()) return frame.stream.copy(y.reshaped(x.shape()), x);
  if (x.is_contiguous()) return frame.stream.copy(y, x.reshaped(y.shape()));
  const Tensor dense = frame.scratch(x.dtype(), x.shape());
  frame.stream.copy(dense, x);
  frame.stream.copy(y, dense.reshaped(y.shape()));
}

std::optional<Step> copying_step(Node node) {
  using Outputs = std::span<const Tensor>;
  const Node source = node->src[0];
  // CPY names its destination as a source.
  const Output plain{node, {node->src[1]}}, blocks{.node = node, .is_direct = true};
  if (dtype_for(source->type) && dtype_for(node->type)) {
    return Step{{plain},
                [=](Frame& frame, Outputs y) { copy_in_order(frame, y[0], frame.tensor(source)); }};
  }
  if (has_blocks(source) && has_blocks(node) && source->type == node->type) {
    return Step{{blocks}, [=](Frame& frame, Outputs) {
                  copy_in_order(frame, frame.bytes(node), frame.bytes(source));
                }};
  }
  if (!ggml_are_same_shape(node, source)) return std::nullopt;
  if (has_blocks(source) && has_floats(node)) {
    return Step{{plain}, [=](Frame& frame, Outputs y) {
                  const Weights x = frame.weights(source, {y[0].shape()[0], y[0].shape()[1]});
                  dequantize_into(frame.stream, y[0], std::get<QuantizedTensor>(x));
                }};
  }
  if (!has_floats(source) || !can_quantize_to(node)) return std::nullopt;
  return Step{{blocks}, [=](Frame& frame, Outputs) {
                quantize_into(frame.stream, frame.blocks(node), frame.tensor(source));
              }};
}

void repeat_into(Frame& frame, Node node, const Tensor& y) {
  const Tensor x = frame.tensor(node->src[0]);
  Shape of_y, of_x;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    of_y.insert(of_y.end(), {y.shape()[axis] / x.shape()[axis], x.shape()[axis]});
    of_x.insert(of_x.end(), {1, x.shape()[axis]});
  }
  frame.stream.copy(y.reshaped(of_y), x.reshaped(of_x));
}

void join_into(Frame& frame, Node node, const Tensor& y) {
  concat_into(frame.stream, y, {frame.tensor(node->src[0]), frame.tensor(node->src[1])},
              {.axis = -1 - node->op_params[0]});
}

void order_into(Frame& frame, Node node, const Tensor& y) {
  argsort_into(frame.stream, y, frame.tensor(node->src[0]),
               {.descending = node->op_params[0] == GGML_SORT_ORDER_DESC});
}

void fill_into(Frame& frame, Node node, const Tensor& y) {
  frame.stream.fill(y, real_parameter(node, 0));
}

}  // namespace

std::optional<Step> match_move(Match& match) {
  const Node node = match.take();
  const auto step = [&](auto function) -> std::optional<Step> {
    if (!dtype_for(node->type) || !dtype_for(node->src[0]->type)) return std::nullopt;
    return Step{{{node}},
                [=](Frame& frame, std::span<const Tensor> y) { function(frame, node, y[0]); }};
  };
  switch (node->op) {
    case GGML_OP_CPY:
    case GGML_OP_CONT:
    case GGML_OP_DUP: return copying_step(node);
    case GGML_OP_REPEAT: return step(repeat_into);
    case GGML_OP_CONCAT: return step(join_into);
    case GGML_OP_ARGSORT: return step(order_into);
    case GGML_OP_FILL: return step(fill_into);
    default: return std::nullopt;
  }
}

}  // namespace cubedock::ggml

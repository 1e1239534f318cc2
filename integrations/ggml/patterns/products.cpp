#include "patterns/multiplying.hpp"
#include "patterns/patterns.hpp"

namespace cubedock::ggml {
namespace {

bool can_multiply(Node product) {
  const Node w = product->src[0], x = product->src[1];
  return (has_floats(w) || has_blocks(w)) && has_floats(x) && product->type == GGML_TYPE_F32;
}

/// Whether it may take bf16. That has the range of f32, so nothing overflows.
bool is_coarse(Node product) {
  const Rounding rounding = rounding_for(product);
  return (rounding == Rounding::Int8 || rounding == Rounding::BF16) && !is_all_f32(product);
}

std::vector<Preference> preferences_of(const Match& match, Node product) {
  const Node x = product->src[1];
  const std::int64_t tokens = x->ne[product->op == GGML_OP_MUL_MAT_ID ? 2 : 1];
  if (!is_coarse(product) || !match.gains_by_narrowing(tokens)) return {};
  return {{x, DType::BF16}};
}

/// A product that rounds its activations so coarsely may round its result too.
Output output_of(Node product, Node result) {
  return {result, {}, is_coarse(product) ? std::optional{DType::BF16} : std::nullopt};
}

std::optional<Step> match_experts(Match& match, Node product) {
  const Node x = product->src[1], ids = product->src[2];
  if (x->ne[1] != 1 && x->ne[1] != ids->ne[0]) return std::nullopt;
  const Node sum = match.take(GGML_OP_ADD_ID, {product}, [&](Node node) {
    const Node bias = node->src[1];
    return node->src[2] == ids && ggml_are_same_shape(node, product) && has_floats(bias) &&
           bias->ne[1] == product->src[0]->ne[2];
  });
  const auto run = [=](Frame& frame, std::span<const Tensor> outputs) {
    grouped_matmul_into(
        frame.stream, with_rank(outputs[0], 3), with_rank(frame.tensor(x), 3),
        frame.weights(product->src[0], {extents_of(product->src[0])[1]}),
        with_rank(frame.tensor(ids), 2),
        {.bias = sum != nullptr ? with_rank(frame.tensor(sum->src[1]), 2) : Tensor{},
         .precision = rounding_for(product)});
  };
  return Step{
      {output_of(product, sum != nullptr ? sum : product)}, run, preferences_of(match, product)};
}

}  // namespace

std::optional<Step> match_product(Match& match) {
  if (const Node product = match.take(GGML_OP_MUL_MAT_ID, {}, can_multiply))
    return match_experts(match, product);
  const Node product = match.take(GGML_OP_MUL_MAT, {}, can_multiply);
  if (product == nullptr) return std::nullopt;

  Node result = product, addend = nullptr;
  for (const int side : {1, 0}) {
    const auto suits = [&](Node sum) {
      const Node other = sum->src[side];
      return sum->type == GGML_TYPE_F32 && other->type == GGML_TYPE_F32 &&
             ggml_are_same_shape(sum, product) &&
             ggml_are_same_shape(sum->src[1 - side], product) &&
             (ggml_are_same_shape(other, product) || is_vector_of(other, product->ne[0]));
    };
    const Node sum = match.take(
        GGML_OP_ADD, {side == 1 ? product : nullptr, side == 0 ? product : nullptr}, suits);
    if (sum == nullptr) continue;
    result = sum;
    addend = sum->src[side];
    break;
  }
  const bool is_residual = addend != nullptr && ggml_are_same_shape(addend, product);
  Output output = output_of(product, result);
  if (is_residual && addend != product->src[1]) output.may_replace = {addend};
  const auto run = [=](Frame& frame, std::span<const Tensor> outputs) {
    const Tensor added = frame.optional_tensor(addend);
    if (is_residual || !added) return multiply_batches(frame, product, outputs[0], added, {});
    multiply_batches(frame, product, outputs[0], {}, with_rank(added, 1));
  };
  return Step{{output}, run, preferences_of(match, product)};
}

std::optional<Step> match_sibling_products(Match& match) {
  const Node first = match.next();
  const auto is_sibling = [&](Node node) {
    return can_multiply(node) && has_blocks(node->src[0]) && node->src[1] == first->src[1] &&
           ggml_is_matrix(node) && ggml_is_matrix(node->src[0]) &&
           rounding_for(node) == rounding_for(first);
  };
  std::vector<Output> results;
  while (const Node product = match.take(GGML_OP_MUL_MAT, {}, is_sibling))
    results.push_back(output_of(product, product));
  if (results.empty()) return std::nullopt;

  const auto run = [nodes = match.taken()](Frame& frame, std::span<const Tensor> outputs) {
    multiply_siblings(frame, nodes, outputs);
  };
  return Step{std::move(results), run, preferences_of(match, first)};
}

}  // namespace cubedock::ggml

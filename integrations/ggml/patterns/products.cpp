#include "patterns/patterns.hpp"

#include <cubedock/matmul.hpp>

#include <algorithm>
#include <utility>

namespace cubedock::ggml {
namespace {

/// Since ggml 1.0, a product's parameters say how coarse its activations may be. Before, this is 0.
constexpr int activation_precision = 3;
enum class Coarsest : std::uint8_t { F32 = 10, BF16 = 15, F16 = 20 };

/// ggml's own backends round the activations to suit the weights.
Rounding rounding_for(Node product) {
  switch (static_cast<Coarsest>(product->op_params[activation_precision])) {
    case Coarsest::F32: return Rounding::Full;
    case Coarsest::BF16: return Rounding::BF16;
    case Coarsest::F16: return Rounding::F16;
    default: break;
  }
  switch (product->src[0]->type) {
    case GGML_TYPE_F32: return Rounding::Full;
    case GGML_TYPE_F16: return Rounding::F16;
    case GGML_TYPE_BF16: return Rounding::BF16;
    default: return Rounding::Int8;
  }
}

bool can_multiply(Node product) {
  const Node w = product->src[0], x = product->src[1];
  return (has_floats(w) || has_blocks(w)) && has_floats(x) && product->type == GGML_TYPE_F32;
}

bool is_all_f32(Node product) {
  return product->op == GGML_OP_MUL_MAT && product->src[0]->type == GGML_TYPE_F32 &&
         product->src[1]->type == GGML_TYPE_F32;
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

/// Neighbouring matrices of x share one of the weights.
void multiply_batches(Frame& frame, Node product, const Tensor& d, const Tensor& c,
                      const Tensor& bias) {
  const Extents w = extents_of(product->src[0]), x = extents_of(product->src[1]);
  // Those that have a single row are the rows of one.
  const std::uint64_t sharing = x[1] / w[1], rows = x[2] == 1 ? sharing : x[2];
  const Extents all{w[0], x[0] / w[0], w[1], x[2] == 1 ? 1 : sharing};
  Shape of_x, of_w;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    if (all[axis] == 1) continue;
    of_x.push_back(all[axis]);
    of_w.push_back(axis % 2 == 0 ? all[axis] : 1);
  }
  const auto arranged = [&](const Tensor& tensor) {
    if (!tensor) return tensor;
    Shape shape = of_x;
    shape.insert(shape.end(), {rows, tensor.shape().back()});
    return tensor.reshaped(shape);
  };
  const Tensor input = arranged(frame.tensor(product->src[1]));
  const Weights weights = std::visit([](const auto& own) { return Weights{own.transposed()}; },
                                     frame.weights(product->src[0], of_w));
  if (is_all_f32(product)) {
    return matmul_into(frame.stream, arranged(d), input, std::get<Tensor>(weights),
                       MatmulOptions{.c = arranged(c), .bias = bias});
  }
  matmul_into(
      frame.stream, arranged(d), input, weights,
      QuantizedMatmulOptions{.c = arranged(c), .bias = bias, .precision = rounding_for(product)});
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

/// Computes the first product, and as many of the next as have weights that form one view with its
/// own. It gives their count.
std::size_t multiply_jointly(Frame& frame, std::span<const std::pair<Node, Tensor>> products) {
  const auto& [first, first_result] = products.front();
  const auto weights_at = [&](std::size_t index) -> std::optional<QuantizedTensor> {
    if (index >= products.size()) return std::nullopt;
    const auto& [node, result] = products[index];
    if (result.dtype() != first_result.dtype() || !frame.may_move_apart(node)) return std::nullopt;
    return std::get<QuantizedTensor>(frame.weights(node->src[0], {}));
  };
  std::optional<QuantizedTensor> all = weights_at(0);
  std::size_t count = 1;
  for (; all && all->shape().size() == 2; ++count) {
    const std::optional<QuantizedTensor> next = weights_at(count);
    std::optional<QuantizedTensor> joined = next ? all->concatenated_with(*next) : std::nullopt;
    if (next && !joined && count == 1) joined = all->stacked_with(*next);
    if (!joined) break;
    all = std::move(joined);
  }
  if (!all || count == 1) {
    multiply_batches(frame, first, first_result, {}, {});
    return 1;
  }

  const Tensor x = with_rank(frame.tensor(first->src[1]), 2);
  Shape shape = all->shape();
  shape.back() = std::exchange(shape.end()[-2], x.shape()[0]);
  const Tensor d = frame.scratch(first_result.dtype(), shape);
  matmul_into(frame.stream, d, x, all->transposed(), {.precision = rounding_for(first)});
  std::uint64_t column = 0;
  for (std::size_t index = 0; index < count; ++index) {
    const Node node = products[index].first;
    const std::uint64_t start = std::exchange(column, column + extents_of(node)[3]);
    frame.move(node, d.rank() == 2 ? d.sliced(1, start, column)
                                   : with_rank(d.sliced(0, index, index + 1), 2));
  }
  return count;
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
    std::vector<std::pair<Node, Tensor>> products;
    for (const Node node : nodes) products.emplace_back(node, outputs[products.size()]);
    std::ranges::sort(products, {}, [](const auto& own) { return own.first->src[0]->data; });
    for (std::span<const std::pair<Node, Tensor>> rest = products; !rest.empty();)
      rest = rest.subspan(multiply_jointly(frame, rest));
  };
  return Step{std::move(results), run, preferences_of(match, first)};
}

}  // namespace cubedock::ggml

#include "patterns/recipes.hpp"

#include <cubedock/fusion.hpp>

namespace cubedock::ggml {
namespace {

using In = std::span<const Expression>;

ReduceOptions along_rows() { return {.axis = -1, .keepdims = true}; }

template <Elementwise function>
Expression mapped(In x) {
  return elementwise(function, x);
}

template <Elementwise activation>
Expression gated(In x) {
  return elementwise(activation, x.first(1)) * x[1];
}

Expression quick_gelu(const Expression& x) { return x * sigmoid(1.702 * x); }
Expression hard_sigmoid(const Expression& x) { return clip((x + 3) / 6, 0, 1); }

Recipe::Function unary_function(ggml_unary_op op) {
  using enum Elementwise;
  switch (op) {
    case GGML_UNARY_OP_ABS: return mapped<Abs>;
    case GGML_UNARY_OP_SGN: return mapped<Sign>;
    case GGML_UNARY_OP_NEG: return mapped<Negative>;
    case GGML_UNARY_OP_TANH: return mapped<Tanh>;
    case GGML_UNARY_OP_RELU: return mapped<Relu>;
    case GGML_UNARY_OP_SIGMOID: return mapped<Sigmoid>;
    case GGML_UNARY_OP_GELU: return mapped<GeluTanh>;
    case GGML_UNARY_OP_GELU_ERF: return mapped<Gelu>;
    case GGML_UNARY_OP_SILU: return mapped<Silu>;
    case GGML_UNARY_OP_EXP: return mapped<Exp>;
    case GGML_UNARY_OP_EXPM1: return mapped<Expm1>;
    case GGML_UNARY_OP_FLOOR: return mapped<Floor>;
    case GGML_UNARY_OP_CEIL: return mapped<Ceil>;
    case GGML_UNARY_OP_TRUNC: return mapped<Trunc>;
    case GGML_UNARY_OP_GELU_QUICK: return [](In x) { return quick_gelu(x[0]); };
    case GGML_UNARY_OP_STEP: return [](In x) { return astype(x[0] > 0, DType::F32); };
    case GGML_UNARY_OP_ELU: return [](In x) { return where(x[0] > 0, x[0], expm1(x[0])); };
    case GGML_UNARY_OP_HARDSIGMOID: return [](In x) { return hard_sigmoid(x[0]); };
    case GGML_UNARY_OP_HARDSWISH: return [](In x) { return x[0] * hard_sigmoid(x[0]); };
    case GGML_UNARY_OP_SOFTPLUS: return [](In x) { return logaddexp(x[0], 0); };
    default: return nullptr;
  }
}

Recipe::Function gate_function(ggml_glu_op op) {
  using enum Elementwise;
  switch (op) {
    case GGML_GLU_OP_REGLU: return gated<Relu>;
    case GGML_GLU_OP_GEGLU: return gated<GeluTanh>;
    case GGML_GLU_OP_GEGLU_ERF: return gated<Gelu>;
    case GGML_GLU_OP_SWIGLU: return gated<Silu>;
    case GGML_GLU_OP_GEGLU_QUICK: return [](In x) { return quick_gelu(x[0]) * x[1]; };
    case GGML_GLU_OP_SWIGLU_OAI:
      return [](In x) {
        const Expression &slope = x[2], &limit = x[3], gate = minimum(x[0], limit);
        return gate * sigmoid(slope * gate) * (clip(x[1], -limit, limit) + 1);
      };
    default: return nullptr;
  }
}

/// With one source, the gate and what it multiplies are the halves of its rows.
Recipe gate_recipe(Node node) {
  const ggml_glu_op op = ggml_get_glu_op(node);
  Recipe recipe{gate_function(op), {node->src[0], node->src[node->src[1] != nullptr ? 1 : 0]}};
  if (op == GGML_GLU_OP_SWIGLU_OAI)
    recipe.numbers = {real_parameter(node, 2), real_parameter(node, 3)};
  if (node->src[1] != nullptr) return recipe;
  for (Operand& half : recipe.operands) half.shape.back() /= 2;
  const bool is_swapped = node->op_params[1] != 0;
  Operand& second = recipe.operands[is_swapped ? 0 : 1];
  second.offset += second.shape.back() * second.strides.back();
  return recipe;
}

/// x, the mask if there is one, the sinks if there are any, and the scale.
template <bool has_mask, bool has_sinks>
Expression masked_softmax(In x) {
  const Expression scores = has_mask ? x[0] * x.back() + x[1] : x[0] * x.back();
  if (!has_sinks) return softmax(scores);
  const Expression& sink = x.end()[-2];
  const Expression most = maximum(max(scores, along_rows()), sink), weights = exp(scores - most);
  return weights / (sum(weights, along_rows()) + exp(sink - most));
}

Recipe softmax_recipe(Node node) {
  const Node mask = node->src[1], sinks = node->src[2];
  constexpr std::array<Recipe::Function, 4> functions{
      masked_softmax<false, false>, masked_softmax<true, false>, masked_softmax<false, true>,
      masked_softmax<true, true>};
  const bool has_alibi = real_parameter(node, 1) != 0;
  Recipe recipe{
      has_alibi ? nullptr : functions[(mask != nullptr ? 1 : 0) + (sinks != nullptr ? 2 : 0)],
      {node->src[0]},
      {real_parameter(node, 0)},
      true};
  // A mask may have more rows than there are tokens.
  if (mask != nullptr) recipe.operands.emplace_back(mask).shape[2] = extents_of(node)[2];
  if (sinks != nullptr) {
    Operand& of_heads = recipe.operands.emplace_back(sinks);
    std::swap(of_heads.shape[1], of_heads.shape[3]);
    std::swap(of_heads.strides[1], of_heads.strides[3]);
  }
  return recipe;
}

std::optional<Recipe> any_recipe(Node node) {
  using enum Elementwise;
  const Node a = node->src[0], b = node->src[1];
  const double first = real_parameter(node, 0), second = real_parameter(node, 1);
  const auto of_rows = [&](Recipe::Function function, std::vector<double> numbers = {}) {
    return Recipe{function, {a}, std::move(numbers), true};
  };
  switch (node->op) {
    case GGML_OP_ADD: return Recipe{mapped<Add>, {a, b}};
    case GGML_OP_SUB: return Recipe{mapped<Subtract>, {a, b}};
    case GGML_OP_MUL: return Recipe{mapped<Multiply>, {a, b}};
    case GGML_OP_DIV: return Recipe{mapped<Divide>, {a, b}};
    case GGML_OP_SQR: return Recipe{mapped<Square>, {a}};
    case GGML_OP_SQRT: return Recipe{mapped<Sqrt>, {a}};
    case GGML_OP_LOG: return Recipe{mapped<Log>, {a}};
    case GGML_OP_SIN: return Recipe{mapped<Sin>, {a}};
    case GGML_OP_COS: return Recipe{mapped<Cos>, {a}};
    case GGML_OP_CLAMP: return Recipe{mapped<Clip>, {a}, {first, second}};
    case GGML_OP_SCALE:
      return Recipe{[](In x) { return x[0] * x[1] + x[2]; }, {a}, {first, second}};
    case GGML_OP_LEAKY_RELU:
      return Recipe{[](In x) { return where(x[0] > 0, x[0], x[0] * x[1]); }, {a}, {first}};
    case GGML_OP_UNARY: return Recipe{unary_function(ggml_get_unary_op(node)), {a}};
    case GGML_OP_GLU: return gate_recipe(node);
    case GGML_OP_SOFT_MAX: return softmax_recipe(node);
    case GGML_OP_RMS_NORM: return of_rows([](In x) { return rms_norm(x[0], {}, x[1]); }, {first});
    case GGML_OP_NORM: return of_rows([](In x) { return layer_norm(x[0], {}, {}, x[1]); }, {first});
    case GGML_OP_SUM_ROWS: return of_rows([](In x) { return sum(x[0], along_rows()); });
    case GGML_OP_MEAN: return of_rows([](In x) { return mean(x[0], along_rows()); });
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Recipe> recipe_for(Node node) {
  std::optional<Recipe> recipe = any_recipe(node);
  const auto is_real = [](const Operand& operand) { return has_floats(operand.root); };
  if (!recipe || recipe->function == nullptr || !has_floats(node) ||
      !std::ranges::all_of(recipe->operands, is_real)) {
    return std::nullopt;
  }
  return recipe;
}

}  // namespace cubedock::ggml

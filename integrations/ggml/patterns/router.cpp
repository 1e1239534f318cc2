#include "patterns/patterns.hpp"

#include <cubedock/lang.hpp>

#include <limits>

namespace cubedock::ggml {
namespace {

enum class Gating : std::uint8_t { None, Softmax, Sigmoid };

/// What the kernel is traced for.
struct RouterForm {
  std::uint16_t experts, slots;
  Gating gating;
  bool has_bias, has_late_softmax, normalizes;
};

/// A cube has one token, and a unit one expert. Its rank is the count of those that beat it.
void route(const lang::Tensor<int>& order, const lang::Tensor<float>& weights,
           const lang::Tensor<float>& logits, const lang::Tensor<float>& bias,
           const lang::Value<float>& least_sum, const lang::Value<float>& scale,
           std::int64_t packed_form) {
  using Real = lang::Value<float>;
  constexpr float never = -std::numeric_limits<float>::infinity();
  const auto form = std::bit_cast<RouterForm>(packed_form);
  const lang::Index token = lang::cube_pos(), expert = lang::unit_pos();
  const auto softmax_over = [](const Real& x) -> Real {
    const Real power = lang::exp(x - lang::cube_max(x));
    return power / lang::cube_sum(power);
  };

  Real weight = logits(token, expert);
  if (form.gating == Gating::Softmax) weight = softmax_over(weight);
  if (form.gating == Gating::Sigmoid) weight = 1 / (1 + lang::exp(-weight));
  const Real biased = form.has_bias ? Real{weight + bias(expert)} : weight;
  // With NaN, two experts would have one rank, and some slot none.
  const Real score = lang::select(lang::isnan(biased), never, biased);

  const auto scores = lang::shared<float>({form.experts});
  scores(expert) = score;
  lang::barrier();
  lang::Variable<int> rank = 0;
  const int width = form.experts % 4 == 0 ? 4 : 1;
  lang::for_range(0, form.experts, width, [&](const lang::Value<>& first) {
    const lang::Value<> others = scores.vector(width, first);
    for (int i = 0; i < width; ++i) {
      const Real other = others.element(i);
      rank += lang::cast<int>(other > score || (other == score && first + i < expert));
    }
  });
  order(token, rank) = lang::cast<int>(expert);

  const lang::Value<> is_chosen = rank < form.slots;
  if (form.has_late_softmax) weight = softmax_over(lang::select(is_chosen, weight, never));
  if (form.normalizes)
    weight = weight / lang::maximum(lang::cube_sum(lang::select(is_chosen, weight, 0)), least_sum);
  lang::when(is_chosen, [&] { weights(token, rank) = weight * scale; });
}

bool is_plain_softmax(Node node) {
  return node->src[1] == nullptr && node->src[2] == nullptr && real_parameter(node, 0) == 1;
}

bool is_sigmoid(Node node) { return ggml_get_unary_op(node) == GGML_UNARY_OP_SIGMOID; }

/// Whether it reads each token's values at the first of its sorted indices.
bool takes_the_best(Node rows, Node order, Node values) {
  Operand best{order};
  best.shape.back() = extents_of(rows->src[1]).back();
  const Node source = rows->src[0];
  return Operand{rows->src[1]} == best && source->ne[0] == 1 && source->ne[1] == order->ne[0] &&
         root_of(source) == root_of(values) && source->view_offs == values->view_offs &&
         has_same_order(source, values);
}

}  // namespace

std::optional<Step> match_router(Match& match) {
  const Node logits = match.next()->src[0];
  if (logits == nullptr || logits->type != GGML_TYPE_F32 || !ggml_is_matrix(logits) ||
      logits->ne[0] > match.max_units()) {
    return std::nullopt;
  }
  const std::int64_t experts = logits->ne[0], tokens = logits->ne[1];
  const Node softmax = match.take(GGML_OP_SOFT_MAX, {}, is_plain_softmax);
  const Node gated = softmax != nullptr ? softmax : match.take(GGML_OP_UNARY, {}, is_sigmoid);
  const Node biased = match.take(GGML_OP_ADD, {gated}, [&](Node node) {
    return ggml_are_same_shape(node, logits) && is_vector_of(node->src[1], experts);
  });
  const Node order =
      match.take(GGML_OP_ARGSORT, {biased != nullptr ? biased : gated}, [&](Node node) {
        return ggml_are_same_shape(node, logits) && node->op_params[0] == GGML_SORT_ORDER_DESC;
      });
  if (order == nullptr) return std::nullopt;
  Node last = match.take(GGML_OP_GET_ROWS, {gated, view_of(order)}, [&](Node node) {
    return takes_the_best(node, order, gated != nullptr ? gated : logits);
  });
  if (last == nullptr) return std::nullopt;

  const std::int64_t slots = last->ne[1];
  const auto has_slots = [&](Node node) { return node->src[0]->ne[0] == slots; };
  const Node late_softmax = match.take(GGML_OP_SOFT_MAX, {last}, [&](Node node) {
    return is_plain_softmax(node) && has_slots(node);
  });
  if (late_softmax != nullptr) last = late_softmax;
  Node least = nullptr;
  if (const Node total = match.take(GGML_OP_SUM_ROWS, {last}, has_slots)) {
    least = match.take(GGML_OP_CLAMP, {total}, [](Node node) {
      return real_parameter(node, 1) == std::numeric_limits<float>::infinity();
    });
    if (least == nullptr) return std::nullopt;
    last = match.take(GGML_OP_DIV, {last, least}, [&](Node node) {
      return ggml_are_same_shape(node, total->src[0]) && ggml_are_same_shape(node->src[1], total);
    });
    if (last == nullptr) return std::nullopt;
  }
  const Node scaled =
      match.take(GGML_OP_SCALE, {last}, [](Node node) { return real_parameter(node, 1) == 0; });

  const RouterForm form{static_cast<std::uint16_t>(experts),
                        static_cast<std::uint16_t>(slots),
                        softmax != nullptr ? Gating::Softmax
                        : gated != nullptr ? Gating::Sigmoid
                                           : Gating::None,
                        biased != nullptr,
                        late_softmax != nullptr,
                        least != nullptr};
  const auto run = [=](Frame& frame, std::span<const Tensor> outputs) {
    static const lang::Kernel kernel{"route", route, {.check_bounds = false}};
    const Tensor input = with_rank(frame.tensor(logits), 2);
    kernel(frame.stream, {.cube_count = {tokens}, .cube_size = {form.experts}},
           with_rank(outputs[0], 2), outputs[1].reshaped({input.shape()[0], form.slots}), input,
           biased != nullptr ? with_rank(frame.tensor(biased->src[1]), 1) : input,
           least != nullptr ? real_parameter(least, 0) : 0,
           scaled != nullptr ? real_parameter(scaled, 0) : 1, std::bit_cast<std::int64_t>(form));
  };
  return Step{{{order}, {scaled != nullptr ? scaled : last}}, run};
}

}  // namespace cubedock::ggml

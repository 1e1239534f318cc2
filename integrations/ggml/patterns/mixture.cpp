#include "patterns/patterns.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::ggml {
namespace {

constexpr std::uint32_t mixing_units = 128;

/// A unit has `width` neighbouring elements of one token.
void mix(const lang::Tensor<float>& y, const lang::Tensor<float>& results,
         const lang::Tensor<float>& weights, const lang::Tensor<float>& residual, int slots,
         int width, bool has_residual) {
  const lang::Index token = lang::cube_pos(1), column = lang::absolute_pos(0) * width;
  lang::when(column < y.shape(1), [&] {
    const auto term = [&](const lang::Operand& slot) {
      return results.vector(width, token, slot, column) * weights(token, slot);
    };
    lang::Variable<> sum{term(0)};
    lang::for_range(1, slots, [&](const lang::Value<>& slot) { sum += term(slot); });
    if (has_residual) sum += residual.vector(width, token, column);
    y.vector(width, token, column) = sum;
  });
}

/// Whether it is one slot of every token.
bool is_slot(Node view, Node results, std::int64_t slot) {
  Operand expected{results};
  expected.offset += slot * expected.strides[2];
  expected.shape = {1, 1, expected.shape[1], expected.shape[3]};
  expected.strides[2] = expected.strides[1];
  return Operand{view} == expected;
}

}  // namespace

std::optional<Step> match_mixture(Match& match) {
  const Node weighted = match.take(GGML_OP_MUL, {}, [](Node node) {
    const Node weights = node->src[1];
    return node->type == GGML_TYPE_F32 && weights->type == GGML_TYPE_F32 && node->ne[1] > 1 &&
           node->ne[3] == 1 && weights->ne[0] == 1 && weights->ne[1] == node->ne[1] &&
           weights->ne[2] == node->ne[2];
  });
  if (weighted == nullptr) return std::nullopt;
  Node sum = nullptr;
  for (std::int64_t slot = 1; slot < weighted->ne[1]; ++slot) {
    const Link before = sum != nullptr ? sum : view_of(weighted);
    sum = match.take(GGML_OP_ADD, {before, view_of(weighted)}, [&](Node node) {
      return (sum != nullptr ? node->src[0] == sum : is_slot(node->src[0], weighted, 0)) &&
             is_slot(node->src[1], weighted, slot) && node->view_src == nullptr;
    });
    if (sum == nullptr) return std::nullopt;
  }
  const Node total = match.take(GGML_OP_ADD, {sum}, [&](Node node) {
    return node->src[0] == sum && node->src[1]->type == GGML_TYPE_F32 &&
           ggml_are_same_shape(node->src[1], sum);
  });
  const Node residual = total != nullptr ? total->src[1] : nullptr;

  const auto run = [=](Frame& frame, std::span<const Tensor> outputs) {
    static const lang::Kernel kernel{"mix experts", mix, {.check_bounds = false}};
    const auto [_, tokens, slots, columns] = extents_of(weighted);
    const std::uint64_t width = columns % 4 == 0 ? 4 : 1;
    const Tensor weights = frame.tensor(weighted->src[1]).reshaped({tokens, slots});
    kernel(frame.stream,
           {.cube_count = {(columns / width + mixing_units - 1) / mixing_units, tokens},
            .cube_size = {mixing_units}},
           with_rank(outputs[0], 2), with_rank(frame.tensor(weighted->src[0]), 3), weights,
           residual != nullptr ? with_rank(frame.tensor(residual), 2) : weights, slots, width,
           residual != nullptr);
  };
  return Step{{{total != nullptr ? total : sum, {residual}}}, run};
}

}  // namespace cubedock::ggml

#include "patterns/heads_kernel.hpp"
#include "patterns/patterns.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace cubedock::ggml {
namespace {

/// The positions of ROPE's parameters.
enum RopeParameter : std::uint8_t {
  RotarySize = 1,
  Mode = 2,
  HasExactRamp = 3,  ///< Since ggml 1.0, as is the last.
  TrainedContext = 4,
  Base = 5,
  PositionScale = 6,
  UnscaledShare = 7,
  Magnitude = 8,
  FastTurns = 9,
  SlowTurns = 10,
  RotaryOffset = 15,
};

/// The way of q, k or v: some of these operations, in this order.
enum Stage : std::uint8_t { Bias, Norm, Weight, Turn, Store };
constexpr std::array stage_operations{GGML_OP_ADD, GGML_OP_RMS_NORM, GGML_OP_MUL, GGML_OP_ROPE,
                                      GGML_OP_SET_ROWS};

struct Way {
  std::array<Node, stage_operations.size()> at{};
  Node source = nullptr, last = nullptr;
  std::size_t next_stage = 0;
};

/// The ways' nodes may come in any order among each other.
bool extend_ways(Match& match, std::vector<Way>& ways) {
  const Node node = match.next();
  if (node == nullptr) return false;
  const auto stage = static_cast<std::size_t>(std::ranges::find(stage_operations, node->op) -
                                              stage_operations.begin());
  if (stage == stage_operations.size()) return false;
  auto way = std::ranges::find_if(ways, [&](const Way& own) {
    return own.next_stage <= stage && match.take(node->op, {own.last}) != nullptr;
  });
  if (way == ways.end()) {
    if (ways.size() == most_head_sets || match.take(node->op) == nullptr) return false;
    way = ways.insert(way, {.source = node->src[0]});
  }
  way->last = way->at[stage] = node;
  way->next_stage = stage + 1;
  return true;
}

bool can_turn(const Match& match, Node rope) {
  const int mode = rope->op_params[Mode], rotary_size = rope->op_params[RotarySize];
  return (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX) &&
         rope->op_params[RotaryOffset] == 0 && rotary_size % 2 == 0 && rope->ne[0] % 2 == 0 &&
         rope->ne[0] / 2 <= match.max_units();
}

/// Whether it has heads of that rotation's size and tokens.
bool belongs(const Way& way, Node rope) {
  const std::int64_t size = rope->ne[0], tokens = rope->ne[2];
  const std::int64_t heads = ggml_nelements(way.source) / (size * tokens * rope->ne[3]);
  const auto has_heads = [&](Node node) {
    return std::ranges::equal(node->ne, std::array{size, heads, tokens, rope->ne[3]});
  };
  const auto has_tokens = [&](Node node) {
    return rope->ne[3] == 1 && ggml_is_matrix(node) && node->ne[0] == heads * size &&
           node->ne[1] == tokens;
  };
  const auto [bias, norm, weight, turn, store] = way.at;
  if (!has_floats(way.source) || !has_floats(way.last) ||
      heads > std::numeric_limits<std::uint16_t>::max()) {
    return false;
  }
  return (turn != nullptr || store != nullptr) &&
         (bias == nullptr || (has_tokens(bias) && is_vector_of(bias->src[1], heads * size))) &&
         (norm == nullptr || has_heads(norm)) &&
         (weight == nullptr ||
          (norm != nullptr && has_heads(weight) && is_vector_of(weight->src[1], size))) &&
         (turn == nullptr ||
          (has_heads(turn) && turn->src[1] == rope->src[1] && turn->src[2] == rope->src[2] &&
           std::ranges::equal(turn->op_params, rope->op_params))) &&
         (store == nullptr || has_tokens(store->src[0]));
}

/// Its ends are the pairs that make so many turns over the context that the model was trained on.
std::array<float, 2> yarn_ramp(Node rope) {
  const auto size = static_cast<float>(rope->op_params[RotarySize]);
  const auto pair_with = [&](RopeParameter turns) {
    const float angle = 2 * std::numbers::pi_v<float> * real_parameter(rope, turns);
    return size * std::log(static_cast<float>(rope->op_params[TrainedContext]) / angle) /
           (2 * std::log(real_parameter(rope, Base)));
  };
  const float start = pair_with(FastTurns), end = pair_with(SlowTurns);
  const bool is_exact = rope->op_params[HasExactRamp] != 0;
  return {std::max(is_exact ? start : std::floor(start), 0.0F),
          std::min(is_exact ? end : std::ceil(end), size - 1)};
}

Rotation rotation_of(const Frame& frame, Node rope) {
  const auto real = [&](RopeParameter index) { return real_parameter(rope, index); };
  const int rotary_size = rope->op_params[RotarySize];
  std::array<float, 2> ramp{0, 1};
  float magnitude = real(Magnitude);
  if (real(UnscaledShare) != 0) {
    ramp = yarn_ramp(rope);
    magnitude *= 1 - 0.1F * std::log(real(PositionScale));
  }
  const Node divisors = rotary_size != 0 ? rope->src[2] : nullptr;
  return {.positions = with_rank(frame.tensor(rope->src[1]), 1),
          .divisors = divisors != nullptr ? with_rank(frame.tensor(divisors), 1) : Tensor{},
          .pairs = rotary_size / 2,
          .is_interleaved = rope->op_params[Mode] == GGML_ROPE_TYPE_NORMAL,
          .log2_ratio =
              static_cast<float>(-2 * std::log2(double{real(Base)}) / std::max(rotary_size, 1)),
          .position_scale = real(PositionScale),
          .magnitude = magnitude,
          .unscaled_share = real(UnscaledShare),
          .ramp_start = ramp[0],
          .ramp_length = std::max(ramp[1] - ramp[0], 0.001F)};
}

HeadSet set_of(const Frame& frame, const Way& way, Node rope, const Tensor& output) {
  const Extents shape = extents_of(rope);
  const Tensor x = frame.tensor(way.source);
  const std::uint64_t size = shape[3], heads = x.element_count() / (shape[0] * shape[1] * size);
  const auto [bias, norm, weight, turn, store] = way.at;
  HeadSet set{.x = x.reshaped({shape[0], shape[1], heads, size}), .y = output};
  if (bias != nullptr) set.bias = frame.tensor(bias->src[1]).reshaped({heads, size});
  if (norm != nullptr) set.eps = real_parameter(norm, 0);
  if (weight != nullptr) set.weight = with_rank(frame.tensor(weight->src[1]), 1);
  set.is_turned = turn != nullptr;
  if (store != nullptr) {
    set.y = frame.tensor(store).reshaped({1, extents_of(store)[2], heads, size});
    set.rows = with_rank(frame.tensor(store->src[1]), 1);
  } else {
    set.saturates = output.dtype() != dtype_for(way.last->type);
  }
  return set;
}

}  // namespace

std::optional<Step> match_heads(Match& match) {
  std::vector<Way> ways;
  while (extend_ways(match, ways)) {
  }
  const auto turned = std::ranges::find_if(ways, [](const Way& way) { return way.at[Turn]; });
  if (turned == ways.end()) return std::nullopt;
  const Node rope = turned->at[Turn];
  if (!can_turn(match, rope)) return std::nullopt;

  Step step;
  for (const Way& way : ways) {
    if (!belongs(way, rope)) return std::nullopt;
    step.outputs.push_back({way.last, {way.source}, DType::F16, way.at[Store] != nullptr});
  }
  step.run = [ways, rope](Frame& frame, std::span<const Tensor> outputs) {
    std::vector<HeadSet> sets;
    for (const Way& way : ways) sets.push_back(set_of(frame, way, rope, outputs[sets.size()]));
    prepare_heads(frame.stream, sets, rotation_of(frame, rope));
  };
  return step;
}

}  // namespace cubedock::ggml

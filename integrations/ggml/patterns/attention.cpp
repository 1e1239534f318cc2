#include "patterns/patterns.hpp"

#include <cubedock/attention.hpp>

#include <limits>

namespace cubedock::ggml {
namespace {

constexpr std::int64_t largest_head = 256;
constexpr double largest_f16 = 65504;

bool can_attend(Node node) {
  const Node q = node->src[0], mask = node->src[3];
  const auto is_cache = [&](Node cache) {
    return (has_floats(cache) || (has_blocks(cache) && cache->type == GGML_TYPE_Q8_0)) &&
           cache->ne[0] <= largest_head && cache->ne[3] == q->ne[3];
  };
  const auto broadcasts = [&](int axis) {
    return mask->ne[axis] == 1 || mask->ne[axis] == q->ne[axis];
  };
  const bool has_alibi = real_parameter(node, 1) != 0;
  // Since ggml 1.0, a sixth source may list the rows of the cache.
  return has_floats(q) && is_cache(node->src[1]) && is_cache(node->src[2]) &&
         node->src[1]->ne[2] == node->src[2]->ne[2] && !has_alibi && real_parameter(node, 2) >= 0 &&
         node->src[5] == nullptr && (mask == nullptr || (broadcasts(2) && broadcasts(3)));
}

/// The matrix units want queries of the keys' type, to which ggml's own backends round them too.
DType query_type(const Match& match, Node keys) {
  if (match.device().kind == DeviceKind::Cpu) return DType::F32;
  return dtype_for(keys->type).value_or(DType::F16);
}

Tensor rounded_queries(Frame& frame, const Tensor& q, DType dtype) {
  if (q.dtype() == dtype || dtype == DType::F32) return q;
  Tensor rounded = frame.scratch(dtype, q.shape());
  const double limit = dtype == DType::F16 ? largest_f16 : std::numeric_limits<double>::infinity();
  clip_into(frame.stream, rounded, q, -limit, limit);
  return rounded;
}

}  // namespace

std::optional<Step> match_attention(Match& match) {
  const Node node = match.take(GGML_OP_FLASH_ATTN_EXT, {}, can_attend);
  if (node == nullptr) return std::nullopt;
  const DType dtype = query_type(match, node->src[1]);
  const auto run = [=](Frame& frame, std::span<const Tensor> outputs) {
    const auto cache = [&](Node own) {
      return has_floats(own) ? AttentionCache{frame.tensor(own)} : frame.blocks(own);
    };
    const Tensor q = rounded_queries(frame, frame.tensor(node->src[0]), dtype);
    AttentionOptions options{.scale = real_parameter(node, 0)};
    if (const float softcap = real_parameter(node, 2); softcap != 0) options.softcap = softcap;
    if (const Node mask = node->src[3])
      options.mask = frame.tensor(mask).sliced(2, 0, q.shape()[2]);
    if (const Node sinks = node->src[4]) options.sinks = with_rank(frame.tensor(sinks), 1);
    attention_into(frame.stream, outputs[0].permuted({0, 2, 1, 3}), q, cache(node->src[1]),
                   cache(node->src[2]), options);
  };
  return Step{{{node, {}, DType::BF16}}, run, {{node->src[0], dtype}}};
}

}  // namespace cubedock::ggml

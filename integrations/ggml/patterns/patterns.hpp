// All that the backend can compute. See graph/match.hpp.
#pragma once

#include "graph/frame.hpp"
#include "graph/match.hpp"

namespace cubedock::ggml {

/// A product, with the bias or the residual that is added to it.
[[nodiscard]] std::optional<Step> match_product(Match& match);
/// The products of one tensor with several weights.
[[nodiscard]] std::optional<Step> match_sibling_products(Match& match);
/// Elementwise operations, norms and softmax, as far as they follow from each other.
[[nodiscard]] std::optional<Step> match_formula(Match& match);
/// The rotary embedding, and all else that lies between q, k and v's products and attention.
[[nodiscard]] std::optional<Step> match_heads(Match& match);
[[nodiscard]] std::optional<Step> match_attention(Match& match);
/// From the logits of the experts to the chosen ones and their weights.
[[nodiscard]] std::optional<Step> match_router(Match& match);
/// The weighted sum of the experts' results, with the residual.
[[nodiscard]] std::optional<Step> match_mixture(Match& match);
/// Reading, adding and writing rows by their indices.
[[nodiscard]] std::optional<Step> match_rows(Match& match);
/// Copies, conversions, joins and sorts.
[[nodiscard]] std::optional<Step> match_move(Match& match);

/// Of two that take as many nodes, the earlier wins.
inline constexpr std::array<Pattern, 9> patterns{
    match_product, match_sibling_products, match_formula, match_heads, match_attention,
    match_router,  match_mixture,          match_rows,    match_move};

}  // namespace cubedock::ggml

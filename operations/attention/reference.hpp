// Attention in f64, a row at a time. It needs nothing of the library, so conformance shares it.
#pragma once

#include "operation/expected.hpp"
#include "operations/attention/form.hpp"

#include <cubedock/vocabulary.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

namespace cubedock::operations::attention {

struct Reference {
  using Place = std::array<std::uint64_t, 4>;

  /// A key that a row sees, and where it lies in k and v.
  struct Weighted {
    Place place;
    double weight;
  };

  /// Scores must be small enough that nothing need be taken off them.
  [[nodiscard]] std::vector<Weighted> weigh(std::uint64_t batch, std::uint64_t head,
                                            std::uint64_t query) const {
    const auto most = static_cast<double>(capacity);
    const double length = form.has_lengths ? std::clamp(input(Lengths, {batch}), 0.0, most) : most;
    const double own_key = length - static_cast<double>(queries - query);
    std::vector<Weighted> seen;
    double total = form.has_sinks ? std::exp(input(Sinks, {head})) : 0;
    for (std::uint64_t key = 0; static_cast<double>(key) < length; ++key) {
      const double ahead = static_cast<double>(key) - own_key;
      if (form.is_causal && ahead > 0) break;
      if (form.has_window && std::abs(ahead) >= static_cast<double>(window)) continue;
      const double mask = form.has_mask ? input(Mask, {batch, head, query, key}) : 0;
      const double addend = has_boolean_mask ? std::log(mask) : mask;
      if (addend == -HUGE_VAL) continue;
      Place place{batch, head / form.group, key};
      if (form.page_size != 0) {
        place[0] = static_cast<std::uint64_t>(input(Table, {batch, key / form.page_size}));
        place[2] = key % form.page_size;
      }
      double score = 0;
      for (place[3] = 0; std::cmp_less(place[3], form.head_size); ++place[3]) {
        score += scale * input(Q, {batch, head, query, place[3]}) * input(K, place);
      }
      if (form.has_softcap) score = softcap * std::tanh(score);
      total += seen.emplace_back(Weighted{place, std::exp(score + addend)}).weight;
    }
    for (Weighted& key : seen) key.weight /= total;
    return seen;
  }

  [[nodiscard]] detail::Expected expect(const std::vector<Weighted>& seen,
                                        std::uint64_t column) const {
    double sum = 0, sizes = 0;
    for (auto [place, weight] : seen) {
      place[3] = column;
      const double term = weight * input(V, place);
      sum += term;
      sizes += std::abs(term);
    }
    // A kernel may round the weights to the type that it multiplies in, and its operands too.
    if (rounds_operands) sizes *= 4;
    const DType dtype = form.factor_dtype;
    return {sum, sizes * (dtype == DType::F32 ? 0x1p-15 : dtype == DType::F16 ? 0x1p-9 : 0x1p-7)};
  }

  /// An operand's element. For a quantised cache it is a value, not a byte.
  std::function<double(Operand, const Place&)> input;
  Form form;
  std::uint64_t queries, capacity, window;
  double scale, softcap;  ///< The first has been divided by the second.
  bool has_boolean_mask;
  bool rounds_operands;  ///< Whether any of q, k and v lacks the factors' type
};

}  // namespace cubedock::operations::attention

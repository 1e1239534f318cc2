#include "operations/attention/problem.hpp"

#include "operations/attention/q8_0.hpp"
#include "operations/attention/variants.hpp"
#include "quantized/reference.hpp"
#include "support/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::operations::attention {
namespace {

using namespace detail;

constexpr double trial_softcap = 3;

std::uint64_t capacity_of(const Call& call) {
  const View* table = call.operands[Table];
  return saturating_multiply(call.operands[K]->shape[2], table != nullptr ? table->shape[1] : 1);
}

Form form_of(const Call& call) {
  const View &q = *call.operands[Q], &v = *call.operands[V];
  const auto has = [&](Operand operand) { return call.operands[operand] != nullptr; };
  return {.head_size = static_cast<int>(q.shape[3]),
          .value_size = static_cast<int>(as_values(v).shape[3]),
          .group = static_cast<std::int64_t>(q.shape[1] / std::max<std::uint64_t>(v.shape[1], 1)),
          .page_size = static_cast<std::int64_t>(has(Table) ? v.shape[2] : 0),
          .is_causal = call.settings[IsCausal] != 0,
          .has_window = call.settings[WindowSize] != 0,
          .has_softcap = call.settings[HasSoftcap] != 0,
          .has_mask = has(Mask),
          .has_sinks = has(Sinks),
          .has_lengths = has(Lengths),
          .has_q8_0_keys = is_q8_0(*call.operands[K]),
          .has_q8_0_values = is_q8_0(v)};
}

Facts facts_of(const Call& call) {
  const Form form = form_of(call);
  const View &q = *call.operands[Q], *mask = call.operands[Mask];
  const MaskKind kind = mask == nullptr              ? MaskKind::None
                        : mask->dtype == DType::Bool ? MaskKind::Boolean
                                                     : MaskKind::Additive;
  const auto word = [](bool holds) { return holds ? "true" : "false"; };
  Facts facts{call.operation.info};
  facts.set("dtype", to_string(q.dtype)).set("batch", q.shape[0]).set("queries", q.shape[2]);
  facts.set("kv_heads", call.operands[K]->shape[1]).set("group", form.group);
  facts.set("keys", capacity_of(call)).set("page_size", form.page_size);
  facts.set("head_size", form.head_size).set("value_size", form.value_size);
  facts.set("mask", to_string(kind)).set("window", call.settings[WindowSize]);
  facts.set("causal", word(form.is_causal)).set("softcap", word(form.has_softcap));
  facts.set("sinks", word(form.has_sinks)).set("kv_lengths", word(form.has_lengths));
  const bool is_quantized = form.has_q8_0_keys || form.has_q8_0_values;
  facts.set("cache", to_string(is_quantized ? CacheKind::Quantized : CacheKind::Floats));
  return facts;
}

std::vector<std::optional<View>> broadcast_layouts(const Call& call) {
  std::vector<std::optional<View>> views = layouts_of(call);
  const Extents& q = call.operands[Q]->shape;
  const auto widen = [&](Operand operand, std::initializer_list<std::uint64_t> shape) {
    std::optional<View>& view = views[operand];
    if (view) view = broadcast(*view, shape, "attention: " + std::string{call.roles[operand].name});
  };
  widen(Mask, {q[0], q[1], q[2], capacity_of(call)});
  widen(Lengths, {q[0]});
  for (std::optional<View>& view : views) {
    // The stride of a lone index could only hide how the others are aligned.
    for (std::size_t axis = 0; view && axis + 1 < view->rank; ++axis) {
      if (view->shape[axis] == 1) view->strides[axis] = 0;
    }
  }
  return views;
}

}  // namespace

std::array<Scalar, 2> scalars_for(double scale, std::optional<double> softcap) {
  return {scale / softcap.value_or(1), softcap.value_or(1)};
}

Attending::Attending(const Call& call)
    : Problem(call, facts_of(call), broadcast_layouts(call)),
      form(form_of(call)),
      capacity(capacity_of(call)),
      window(std::min(call.settings[WindowSize], std::max(capacity, layout(Q).shape[2]))) {}

std::vector<PortableVariant> Attending::portable_variants(const Driver& driver) const {
  return list_variants(*this, driver);
}

double Attending::read(Operand cache, const Extents& place, const InputReader& input) const {
  if (!is_q8_0(layout(cache))) return input(cache, place);
  return quantized::value_at(input, cache, 4, q8_0, place).value;
}

std::vector<Attending::Weighted> Attending::weigh(const Extents& row,
                                                  const InputReader& input) const {
  const std::uint64_t batch = row[0], head = row[1], query = row[2];
  const double length = form.has_lengths ? input(Lengths, {batch}) : static_cast<double>(capacity);
  const double own_key = length - static_cast<double>(layout(Q).shape[2] - query);
  const double sink = form.has_sinks ? input(Sinks, {head}) : -HUGE_VAL;

  // Scores are small enough in a trial that nothing need be taken off them.
  std::vector<Weighted> seen;
  double total = std::exp(sink);
  for (std::uint64_t key = 0; static_cast<double>(key) < length; ++key) {
    const double ahead = static_cast<double>(key) - own_key;
    if (form.is_causal && ahead > 0) break;
    if (form.has_window && std::abs(ahead) >= static_cast<double>(window)) continue;
    Extents place{batch, head / form.group, key};
    if (form.page_size != 0) {
      place[0] = static_cast<std::uint64_t>(input(Table, {batch, key / form.page_size}));
      place[2] = key % form.page_size;
    }
    double score = 0;
    for (place[3] = 0; place[3] < layout(Q).shape[3]; ++place[3]) {
      score += input(Q, {batch, head, query, place[3]}) * read(K, place, input);
    }
    score /= std::sqrt(form.head_size);
    if (form.has_softcap) score = trial_softcap * std::tanh(score / trial_softcap);
    if (form.has_mask) {
      const double mask = input(Mask, {batch, head, query, key});
      score += layout(Mask).dtype == DType::Bool ? std::log(mask) : mask;
    }
    if (score == -HUGE_VAL) continue;
    total += seen.emplace_back(Weighted{place, std::exp(score)}).weight;
  }
  for (Weighted& key : seen) key.weight /= total;
  return seen;
}

Expected Attending::expect(std::size_t, const Extents& index, const InputReader& input) const {
  const Extents row{index[0], index[1], index[2]};
  double sum = 0, sizes = 0;
  for (auto [place, weight] :
       input.remembered<std::vector<Weighted>>(row, [&] { return weigh(row, input); })) {
    place[3] = index[3];
    const double term = weight * read(V, place, input);
    sum += term;
    sizes += std::abs(term);
  }
  // A kernel may round the weights to the type of the queries, and what it dequantises too.
  const DType dtype = layout(Q).dtype;
  if (facts.as<CacheKind>("cache") == CacheKind::Quantized) sizes *= 4;
  return {sum, sizes * (dtype == DType::F32 ? 0x1p-15 : dtype == DType::F16 ? 0x1p-9 : 0x1p-7)};
}

std::vector<Scalar> Attending::trial_scalars() const {
  const auto scalars = scalars_for(1 / std::sqrt(form.head_size),
                                   form.has_softcap ? std::optional{trial_softcap} : std::nullopt);
  return {scalars.begin(), scalars.end()};
}

double Attending::trial_value(std::size_t operand, double drawn) const {
  const double usual = Problem::trial_value(operand, drawn);
  switch (operand) {
    case Q: return 6 * usual;  // With even weights, a wrong one would not show.
    case K:
    case V:
      // A scale of such bytes is below 1/128.
      return is_q8_0(layouts[operand].value()) ? static_cast<int>(drawn * 256) & 0x9F : usual;
    case Mask:
      if (layout(Mask).dtype == DType::Bool) return drawn < 0.2 ? 0 : 1;
      return drawn < 0.2 ? -HUGE_VAL : usual;
    case Lengths: return std::ceil(static_cast<double>(capacity) * (1 - drawn / 8));
    case Table: return std::floor(drawn * static_cast<double>(layout(K).shape[0]));
    default: return usual;
  }
}

}  // namespace cubedock::operations::attention

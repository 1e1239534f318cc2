#include "operations/attention/problem.hpp"

#include "operations/attention/q8_0.hpp"
#include "operations/attention/reference.hpp"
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
  return {.factor_dtype = factor_dtype_of(q.dtype, call.operands[K]->dtype),
          .head_size = static_cast<int>(q.shape[3]),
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
    : ExtensibleProblem(call, facts_of(call), broadcast_layouts(call)),
      form(form_of(call)),
      capacity(capacity_of(call)),
      window(std::min(call.settings[WindowSize], std::max(capacity, layout(Q).shape[2]))) {}

std::vector<PortableVariant> Attending::portable_variants(const Driver& driver) const {
  return list_variants(*this, driver);
}

Expected Attending::expect(std::size_t, const Extents& index, const InputReader& input) const {
  const auto read = [&](Operand operand, const Reference::Place& at) {
    const Extents place{at[0], at[1], at[2], at[3]};
    const bool is_block = (operand == K || operand == V) && is_q8_0(layout(operand));
    return is_block ? quantized::value_at(input, operand, 4, q8_0, place).value
                    : input(operand, place);
  };
  const auto differs = [&](Operand operand) { return layout(operand).dtype != form.factor_dtype; };
  const double softcap = form.has_softcap ? trial_softcap : 1;
  const Reference reference{.input = read,
                            .form = form,
                            .queries = layout(Q).shape[2],
                            .capacity = capacity,
                            .window = window,
                            .scale = 1 / std::sqrt(form.head_size) / softcap,
                            .softcap = softcap,
                            .has_boolean_mask = form.has_mask && layout(Mask).dtype == DType::Bool,
                            .rounds_operands = differs(Q) || differs(K) || differs(V)};
  const auto& seen = input.remembered<std::vector<Reference::Weighted>>(
      {index[0], index[1], index[2]},
      [&] { return reference.weigh(index[0], index[1], index[2]); });
  return reference.expect(seen, index[3]);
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

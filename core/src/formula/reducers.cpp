#include "formula/reducers.hpp"

#include <cubedock/lang/maths.hpp>

#include <limits>

namespace cubedock::formula {
namespace {

using lang::Value;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// In pairs, which keeps a sum's error small and its steps apart.
template <class Term, class Combine>
Value<> fold(std::span<const Item> items, const Term& term, const Combine& combine) {
  if (items.size() == 1) return term(items.front());
  const Value<> first = fold(items.first(items.size() / 2), term, combine);
  return combine(first, fold(items.subspan(items.size() / 2), term, combine));
}

template <class Term>
Value<> sum_of_valid(std::span<const Item> items, const Term& term) {
  return fold(
      items, [&](const Item& item) { return select(item.is_valid, term(item.value), 0); },
      std::plus{});
}

/// What exponents are taken from. Where all are minus infinity, their difference would be NaN.
Value<> base_of(const Value<>& top) { return select(top == -infinity, 0, top); }

/// Of a count. It weighs only distances from a mean, so its last bits do not matter.
Value<> share_of_one(const Value<>& count) {
  return reciprocal(maximum(count, 1), lang::maths::Accuracy::Rough);
}

/// The count, the mean, and the sum of the squared distances from it.
State moments_of_items(std::span<const Item> items) {
  const Value<>& first = items.front().value;
  const Value<> count =
      sum_of_valid(items, [](const Value<>& x) { return lang::cast(1, x.dtype()); });
  const Value<> mean = first + sum_of_valid(items, [&](const Value<>& x) { return x - first; }) *
                                   share_of_one(count);
  return {count, mean,
          sum_of_valid(items, [&](const Value<>& x) { return (x - mean) * (x - mean); })};
}

State merge_moments(const State& a, const State& b) {
  const Value<> count = a[0] + b[0], share = b[0] * share_of_one(count), step = b[1] - a[1];
  return {count, select(a[0] == 0, b[1], a[1] + step * share),
          a[2] + b[2] + step * (a[0] * share) * step};
}

}  // namespace

Value<> repeated(const Value<>& x, std::size_t width) {
  return x.width() == width ? x : lang::vector(std::vector<lang::Operand>(width, x));
}

Accumulation::Accumulation(const Node& node, bool is_held, bool has_long_rows, std::size_t width)
    : reducer_(is_held && node.reducer() == Reducer::Exponentials ? Reducer::Sum : node.reducer()),
      dtype_(computed_as(node.operand_type)),
      position_type_(has_long_rows ? DType::I64 : DType::I32),
      width_(width),
      accuracy_(lang::maths::accuracy_for(node.operand_type)) {}

std::vector<DType> Accumulation::state_types() const {
  switch (reducer_) {
    case Reducer::ArgMinimum:
    case Reducer::ArgMaximum: return {dtype_, position_type_};
    case Reducer::Moments: return {dtype_, dtype_, dtype_};
    case Reducer::Exponentials: return {dtype_, dtype_};
    default: return {dtype_};
  }
}

std::pair<double, double> Accumulation::costs(bool has_quick_maths) const {
  switch (reducer_) {
    case Reducer::ArgMinimum:
    case Reducer::ArgMaximum: return {6, 12};
    case Reducer::Moments: return {4, 16};
    case Reducer::Exponentials:
      return has_quick_maths && accuracy_ == lang::maths::Accuracy::Rough ? std::pair{6, 16}
                                                                          : std::pair{24, 32};
    default: return {1, 2};
  }
}

lang::Number Accumulation::neutral() const {
  using enum Reducer;
  if (reducer_ == Sum || reducer_ == Moments) return std::int64_t{0};
  if (reducer_ == Product) return std::int64_t{1};
  const double end = reducer_ == Minimum || reducer_ == ArgMinimum ? infinity : -infinity;
  if (is_float(dtype_)) return end;
  return visit_dtype(dtype_,
                     [&]<class T>(T) { return element_cast<std::int64_t>(element_cast<T>(end)); });
}

Value<> Accumulation::combine(const Value<>& a, const Value<>& b) const {
  switch (reducer_) {
    case Reducer::Sum: return a + b;
    case Reducer::Product: return a * b;
    case Reducer::Minimum: return minimum(a, b);
    default: return maximum(a, b);
  }
}

/// NaN is better than any number.
Value<> Accumulation::is_better(const Value<>& candidate, const Value<>& best) const {
  const bool wants_least = reducer_ == Reducer::ArgMinimum;
  // NOLINTNEXTLINE(misc-redundant-expression)
  return !(wants_least ? candidate >= best : candidate <= best) && best == best;
}

State Accumulation::of_nothing() const {
  const Value<> beyond =
      lang::cast(position_type_ == DType::I64 ? INT64_MAX : INT32_MAX, position_type_);
  const Item none{lang::cast(0, dtype_), Value<>{false}, beyond};
  return of({&none, 1});
}

State Accumulation::of(std::span<const Item> items) const {
  const auto or_neutral = [&](const Item& item) {
    return select(item.is_valid, item.value, neutral());
  };
  const auto combined = [&] {
    return fold(items, or_neutral,
                [&](const Value<>& a, const Value<>& b) { return combine(a, b); });
  };
  State state;
  if (reducer_ == Reducer::Moments) {
    state = moments_of_items(items);
  } else if (reducer_ == Reducer::Exponentials) {
    const Value<> top = combined(), base = base_of(top);
    state = {top, sum_of_valid(items, [&](const Value<>& x) { return exp(x - base, accuracy_); })};
  } else if (state_types().size() == 2) {
    state = {or_neutral(items.front()), cast(items.front().position, position_type_)};
    for (const Item& item : items.subspan(1)) {
      const Value<> takes = item.is_valid && is_better(item.value, state[0]);
      state = {select(takes, item.value, state[0]),
               select(takes, cast(item.position, position_type_), state[1])};
    }
  } else {
    state = {combined()};
  }
  for (Value<>& part : state) part = repeated(part, width_);
  return state;
}

State Accumulation::merge(const State& a, const State& b) const {
  if (reducer_ == Reducer::Moments) return merge_moments(a, b);
  if (reducer_ == Reducer::Exponentials) {
    // Only the sum of the lesser maximum is scaled.
    const Value<> top = maximum(a[0], b[0]),
                  scale = exp(minimum(a[0], b[0]) - base_of(top), accuracy_);
    return {top, select(a[0] < b[0], a[1] * scale + b[1], b[1] * scale + a[1])};
  }
  if (a.size() == 1) return {combine(a[0], b[0])};
  const Value<> takes = is_better(b[0], a[0]) || (!is_better(a[0], b[0]) && b[1] < a[1]);
  return {select(takes, b[0], a[0]), select(takes, b[1], a[1])};
}

State Accumulation::results(const State& state) const {
  if (reducer_ == Reducer::Moments) return {state[1], state[2]};
  if (reducer_ == Reducer::Exponentials)
    return {state[1] + 0 * state[0]};  // NaN for no finite top.
  return {state.size() == 1 ? state[0] : cast(state[1], DType::I64)};
}

RunningState::RunningState(const Accumulation& accumulation, const State& first)
    : accumulation_(accumulation) {
  for (const Value<>& value : first) variables_.emplace_back(value);
}

void RunningState::add(const State& more) {
  const State merged = accumulation_.merge(state(), more);
  for (std::size_t i = 0; i < merged.size(); ++i) variables_[i] = merged[i];
}

}  // namespace cubedock::formula

#include "operations/scan/kernel.hpp"

#include "lang/trace/indexing.hpp"
#include "operation/step_list.hpp"
#include "operations/scan/sums.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::operations::scan {
namespace {

using lang::as_offset;
using lang::Index;
using lang::Value;

/// Which elements a unit takes.
class Walk {
 public:
  /// `slots` is the shape of the rows. Across them, its last axis counts a cube's width of them.
  Walk(const Tiling& tiling, Types types, const lang::Tensor<>& slots, const Index& turns,
       const Index& own_part)
      : part(as_offset(own_part)), tiling_(tiling), types_(types), turns_(as_offset(turns)) {
    const Index slot = as_offset(lang::cube_pos(0) * tiling.rows + lang::unit_pos(1));
    row_ = unravel(slot, slots);
    const auto across = [&](const Index& block) {
      return as_offset((block * tiling.units + lang::unit_pos(0)) * tiling.width);
    };
    if (tiling.is_across) row_.back() = across(row_.back());
    column_ = tiling.is_across ? across(slot) : slot;
  }

  /// Calls `body` for each turn, with the place in the row of the unit's first vector.
  void for_each_turn(const std::function<void(const Index&)>& body) const {
    const Index own = lang::unit_pos(2) * (tiling_.count * tiling_.lanes()) + lane();
    lang::for_range(turns_, [&](const Index& turn) {
      const Index start = as_offset((part * turns_ + turn) * tiling_.turn_size());
      body(start + own * tiling_.run());
    });
  }

  [[nodiscard]] lang::Element vector_at(const lang::Tensor<>& tensor, const Index& first,
                                        std::uint32_t vector) const {
    std::vector<lang::Operand> index(row_.begin(), row_.end());
    const Index along = first + vector * tiling_.lanes() * tiling_.run();
    index.emplace(index.end() - (tiling_.is_across ? 1 : 0), along);
    return (tiling_.is_across ? tensor.transposed() : tensor).at(index, tiling_.width);
  }

  /// For each of the unit's vectors, its running sums along the row.
  [[nodiscard]] std::vector<std::vector<Value<>>> load(const lang::Tensor<>& x,
                                                       const Index& first) const {
    std::vector<Value<>> loaded;
    for (std::uint32_t vector = 0; vector < tiling_.count; ++vector) {
      loaded.push_back(vector_at(x, first, vector));
    }
    std::vector<std::vector<Value<>>> runs;
    for (const Value<>& given : loaded) {
      const Value<> terms = cast(saturating_cast(given, types_.terms), types_.running());
      std::vector<Value<>>& run =
          runs.emplace_back(1, tiling_.is_across ? terms : terms.element(0));
      for (std::uint32_t i = 1; i < tiling_.run(); ++i)
        run.push_back(run.back() + terms.element(i));
    }
    return runs;
  }

  /// A sum of no element of the unit's rows.
  [[nodiscard]] Value<> nothing() const {
    const lang::Operand zero = lang::cast(0, types_.running());
    return nothing_like(lang::vector(std::vector(tiling_.width / tiling_.run(), zero)));
  }

  [[nodiscard]] lang::Element total_of(const lang::Tensor<>& totals, const Index& which) const {
    return totals.vector(tiling_.width / tiling_.run(), which, column_);
  }

  /// Over the units that share a row.
  [[nodiscard]] Value<> merge(const Value<>& x) const {
    return over_segments(over_lanes(x, tiling_.lanes()).total, tiling_.lanes()).total;
  }
  [[nodiscard]] Index place_in_row() const { return lang::unit_pos(2) * tiling_.lanes() + lane(); }

  Index part;

 private:
  [[nodiscard]] Index lane() const { return tiling_.is_across ? Index{0} : lang::unit_pos(0); }

  Tiling tiling_;
  Types types_;
  Index turns_;
  std::vector<Index> row_;
  Index column_ = 0;  ///< Among the totals.
};

Tiling launched_tiling(bool is_across, std::uint32_t width, std::uint32_t count) {
  const auto size = [](int axis) {
    return static_cast<std::uint32_t>(
        std::get<std::int64_t>(lang::cube_size(axis).constant().value()));
  };
  return {is_across, width, count, size(0), size(1), size(2)};
}

void sum_parts(const lang::Tensor<>& x, const lang::Tensor<>& totals, const lang::Tensor<>& slots,
               const Index& turns, DType terms, bool is_across, std::uint32_t width,
               std::uint32_t count) {
  const Walk walk{
      launched_tiling(is_across, width, count), {terms}, slots, turns, lang::cube_pos(1)};
  Carry carry{walk.nothing()};
  walk.for_each_turn([&](const Index& first) {
    Value<> sum = walk.nothing();
    for (const std::vector<Value<>>& run : walk.load(x, first)) sum += run.back();
    carry.add(sum);
  });
  const Value<> total = walk.merge(carry.total());
  lang::when(walk.place_in_row() == 0, [&] { walk.total_of(totals, walk.part) = total; });
}

/// The sum of the parts before the cube's.
Value<> start_of(const Walk& walk, const Tiling& tiling, const lang::Tensor<>& totals) {
  Carry carry{walk.nothing()};
  lang::for_range(walk.place_in_row(), walk.part, tiling.lanes() * tiling.segments,
                  [&](const Index& before) { carry.add(walk.total_of(totals, before)); });
  return walk.merge(carry.total());
}

/// With one part, `totals` has rank 0. With `initial` 1, each row of y starts with a zero.
void scan_parts(const lang::Tensor<>& x, const lang::Tensor<>& totals, const lang::Tensor<>& slots,
                const Index& turns, DType terms, bool is_across, std::uint32_t width,
                std::uint32_t count, const lang::Tensor<>& y, int initial) {
  const Tiling tiling = launched_tiling(is_across, width, count);
  const bool is_split = totals.rank() != 0;
  // The last parts come first, since summing them has left them in the cache.
  const Walk walk{tiling,
                  {terms},
                  slots,
                  turns,
                  is_split ? Index{lang::cube_count(1) - 1 - lang::cube_pos(1)} : Index{0}};
  if (initial != 0) {
    lang::when(walk.part == 0 && walk.place_in_row() == 0,
               [&] { walk.vector_at(y, 0, 0) = lang::cast(0, y.dtype()); });
  }

  Carry carry{is_split ? start_of(walk, tiling, totals) : walk.nothing()};
  walk.for_each_turn([&](const Index& first) {
    const std::vector<std::vector<Value<>>> runs = walk.load(x, first);
    std::vector<Value<>> starts;
    Value<> in_segment = walk.nothing();
    for (const std::vector<Value<>>& run : runs) {
      const Sums lanes = over_lanes(run.back(), tiling.lanes());
      starts.push_back(in_segment + lanes.before);
      in_segment += lanes.total;
    }
    const Sums segments = over_segments(in_segment, tiling.lanes());

    for (std::uint32_t vector = 0; vector < count; ++vector) {
      const Value<> own =
          lang::vector(std::vector<lang::Operand>(runs[vector].begin(), runs[vector].end()));
      const Value<> sums = carry.plus(segments.before + starts[vector] + own);
      // Integers wrap in their own type, and floats are rounded only once.
      walk.vector_at(y, first + initial, vector) =
          saturating_cast(is_float(terms) ? sums : cast(sums, terms), y.dtype());
    }
    carry.add(segments.total);
  });
}

}  // namespace

std::vector<detail::Step> steps_for(const detail::Problem& problem, Types types,
                                    const Tiling& tiling) {
  using namespace detail;
  const View &x = problem.layouts[X].value(), &y = problem.layouts[Y].value();
  const std::uint64_t length = x.extents().back();
  const std::uint64_t block = tiling.block();
  View slots = x;
  --slots.rank;
  slots.shape[slots.rank - 1] = divide_up(slots.shape[slots.rank - 1], block);

  View totals{nullptr, 0, types.running(), 2, {tiling.parts, slots.element_count() * block}};
  totals.set_dense_strides();
  const lang::LaunchOptions options{
      {divide_up(slots.element_count(), std::uint64_t{tiling.rows}), tiling.parts},
      {tiling.units, tiling.rows, tiling.segments}};
  std::vector<StepArgument> arguments{
      OperandArgument{X},   tiling.parts > 1 ? StepArgument{ScratchArgument{totals}} : no_tensor,
      ShapeArgument{slots}, tiling.turns(length),
      types.terms,          tiling.is_across,
      tiling.width,         tiling.count};

  std::vector<Step> steps;
  if (tiling.parts > 1) steps.push_back({built_in<sum_parts>("sum parts"), options, arguments});
  arguments.insert(arguments.end(), {OperandArgument{Y}, y.extents().back() - length});
  steps.push_back({built_in<scan_parts>("scan"), options, arguments});
  return steps;
}

}  // namespace cubedock::operations::scan

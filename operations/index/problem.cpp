// A problem's variants, and its reference.
#include "operations/index/problem.hpp"

#include "operations/index/add.hpp"
#include "operations/index/move.hpp"
#include "operations/index/repeats.hpp"

namespace cubedock::operations::index {
namespace {

using namespace detail;

/// The search for repeats takes quadratic time, so it is for no more indices than these.
constexpr std::uint64_t max_searched_indices = 2048;
constexpr std::int64_t trial_alpha = 2;

class Indexing final : public Problem {
 public:
  Indexing(const Call& call, Facts own_facts, std::vector<std::optional<View>> own_layouts)
      : Problem(call, std::move(own_facts), std::move(own_layouts)),
        settings_(std::bit_cast<Settings>(call.settings[0])),
        pairing_(pair_up(settings_, layout(Table), layout(Dense), layout(Indices))) {}

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const StepList none{driver};
    if (settings_.function == Function::IndexAdd) {
      return adding_variants(layout(Table), layout(Dense), layout(Indices), settings_.first_axis,
                             after_start(none));
    }
    const Move move{pairing_, Dense, none};
    std::vector<PortableVariant> found;
    const auto offer = [&](const char* kernel, const StepList& before, Direction direction,
                           const StepArgument& indices) {
      for (const std::uint64_t count : move.counts()) {
        StepList steps = before;
        move.add_to(steps, direction, indices, count);
        found.push_back(std::move(steps).finish(kernel, {{"count", std::to_string(count)}}));
      }
    };
    const auto offer_after = [&](const char* kernel, auto find_last) {
      StepList steps = none;
      const ScratchArgument kept = find_last(move.indices(), pairing_.length(), steps);
      offer(kernel, steps, Direction::Scatter, kept);
    };

    const OperandArgument given{Indices, move.indices()};
    const std::uint64_t count = move.indices().element_count();
    if (settings_.takes()) {
      offer("gather", none, Direction::Gather, given);
      return found;
    }
    if (count <= max_searched_indices) offer("search", none, Direction::ScatterLast, given);
    const std::uint64_t room = std::max({mib, 32 * count, pairing_.dense.dense_size()});
    if (count <= UINT32_MAX && 4 * pairing_.length() <= room) offer_after("claim", last_by_claims);
    offer_after("sort", last_by_sorting);
    return found;
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    return settings_.takes() ? Expected{taken(index, input)} : updated(index, input);
  }

  [[nodiscard]] std::vector<Scalar> trial_scalars() const override { return {trial_alpha}; }

  /// Half of the indices count from the end, and a few are out of bounds.
  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override {
    if (operand != Indices) return Problem::trial_value(operand, drawn);
    return std::floor((2.02 * drawn - 1.01) * static_cast<double>(pairing_.length()));
  }

 private:
  [[nodiscard]] const View& layout(Operand operand) const { return layouts[operand].value(); }

  [[nodiscard]] StepList after_start(StepList steps) const {
    if (!layouts[Start]) return steps;
    View no_indices = layout(Table);
    no_indices.strides = {};
    const Move copy{
        {layout(Start), layout(Table), no_indices, axes_of(layout(Table), 0, 0)}, Start, steps};
    const bool is_long = copy.counts().size() > 2;
    copy.add_to(steps, Direction::Scatter, no_tensor, is_long ? 4 : 1);
    return steps;
  }

  /// The dense operand's axes that the indices make.
  [[nodiscard]] std::size_t index_rank() const {
    return settings_.function == Function::TakeAlongAxis ? 1 : layout(Indices).rank;
  }

  /// `index`, with so many axes from the indexed one on replaced by the `position` among `axes`.
  [[nodiscard]] Extents with_position(const Extents& index, std::size_t replaced, const View& axes,
                                      std::uint64_t position) const {
    View part{.rank = axes.rank};
    for (std::size_t axis = axes.rank; axis-- > 0; position /= axes.shape[axis]) {
      part.shape[axis] = position % axes.shape[axis];
    }
    const View& owner = layout(settings_.takes() ? Dense : Table);
    return spliced({.rank = owner.rank, .shape = index}, settings_.first_axis, replaced, part)
        .shape;
  }

  /// The table's position that an element of the dense operand belongs to, if any.
  [[nodiscard]] std::optional<std::uint64_t> place_for(const Extents& index,
                                                       const InputReader& input) const {
    const bool is_along = settings_.function == Function::TakeAlongAxis;
    const View& indices = layout(Indices);
    Extents at{};
    for (std::size_t axis = 0; axis < indices.rank; ++axis) {
      at[axis] = index[axis + (is_along ? 0 : settings_.first_axis)] % indices.shape[axis];
    }
    const double given = input(Indices, at), length = static_cast<double>(pairing_.length());
    if (given < -length || given >= length) return std::nullopt;
    return static_cast<std::uint64_t>(given < 0 ? given + length : given);
  }

  [[nodiscard]] double taken(const Extents& index, const InputReader& input) const {
    const std::optional<std::uint64_t> place = place_for(index, input);
    if (!place) return 0;
    Extents at = with_position(index, index_rank(), pairing_.picked, *place);
    for (std::size_t axis = 0; axis < layout(Table).rank; ++axis) {
      at[axis] %= layout(Table).shape[axis];
    }
    return input(Table, at);
  }

  [[nodiscard]] Expected updated(const Extents& index, const InputReader& input) const {
    std::uint64_t own = 0;
    for (std::size_t axis = 0; axis < settings_.axis_count; ++axis) {
      own = own * pairing_.picked.shape[axis] + index[settings_.first_axis + axis];
    }
    const bool adds = settings_.function == Function::IndexAdd;
    double value = input(layouts[Start] ? Start : Table, index), size = std::abs(value);
    for (std::uint64_t i = 0; i < layout(Indices).element_count(); ++i) {
      const Extents at = with_position(index, settings_.axis_count, layout(Indices), i);
      if (place_for(at, input) != own) continue;
      value = adds ? value + trial_alpha * input(Dense, at) : input(Dense, at);
      size += trial_alpha * std::abs(input(Dense, at));
    }
    const DType dtype = layout(Table).dtype;
    if (is_float(dtype)) return {value, adds ? size * (dtype == DType::F64 ? 1e-14 : 1e-5) : 0};
    return {visit_dtype(dtype, [&]<class T>(T) {  // Integers wrap.
      return static_cast<double>(static_cast<T>(static_cast<std::int64_t>(value)));
    })};
  }

  Settings settings_;
  Pairing pairing_;
};

}  // namespace

std::shared_ptr<const Problem> make_problem(const Call& call, Facts facts,
                                            std::vector<std::optional<View>> layouts) {
  return std::make_shared<Indexing>(call, std::move(facts), std::move(layouts));
}

}  // namespace cubedock::operations::index

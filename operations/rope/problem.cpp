#include "operations/rope/problem.hpp"

#include "operation/rows.hpp"
#include "operation/step_list.hpp"
#include "operations/rope/angles.hpp"
#include "operations/rope/kernel.hpp"

#include <bit>
#include <cmath>

namespace cubedock::operations::rope {
namespace {

using namespace detail;

constexpr double trial_base = 10000;

class Turning final : public Problem {
 public:
  using Problem::Problem;

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    const View &x = layouts[X].value(), &y = layouts[Y].value();
    const std::uint64_t size = std::max(size_of(x.dtype), size_of(y.dtype));
    // With two vectors of 16 elements, a unit would have too many angles.
    const std::uint64_t widest = std::min<std::uint64_t>(16 / size / (is_interleaved() ? 2 : 1), 8);
    const std::uint64_t heads = x.shape[x.rank - 2];
    const std::uint32_t units = std::bit_floor(std::min(128U, max_units_of(driver.info)));

    std::vector<PortableVariant> found;
    for (std::uint32_t width = 1; width <= widest; width *= 2) {
      if (width > 1 && (pairs() == 0 || pairs() % width != 0)) break;
      for (std::uint32_t count = 1; count <= 8 && count < 2 * heads; count *= 2) {
        if (!shares_position() && count * width > 16) break;
        const Geometry geometry{pairs(), is_interleaved(), width, count, units};
        StepList steps{driver};
        steps.add(turning_step(*this, geometry), work_of(geometry));
        found.push_back(std::move(steps).finish(
            "pairs", {{"width", std::to_string(width)}, {"count", std::to_string(count)}}));
      }
    }
    return found;
  }

  [[nodiscard]] Expected expect(std::size_t, const Extents& index,
                                const InputReader& input) const override {
    const std::size_t last = layouts[X].value().rank - 1;
    const std::uint64_t column = index[last];
    if (column >= 2 * pairs()) return {input(X, index)};
    const std::uint64_t pair = is_interleaved() ? column / 2 : column % pairs();
    Extents first = index, second = index;
    first[last] = is_interleaved() ? 2 * pair : pair;
    second[last] = first[last] + (is_interleaved() ? 1 : pairs());

    const double exponent = -static_cast<double>(pair) / static_cast<double>(pairs());
    const double frequency =
        layouts[Frequencies] ? input(Frequencies, {pair}) : std::pow(trial_base, exponent);
    const double angle = input(Positions, index) * frequency;
    const double a = input(X, first), b = input(X, second);
    const double error = layouts[X].value().dtype == DType::F64
                             ? 0x1p-49 * (1 + std::abs(angle))
                             : 0x1p-21 + 0x1p-43 * std::abs(angle);
    return {column == first[last] ? a * std::cos(angle) - b * std::sin(angle)
                                  : a * std::sin(angle) + b * std::cos(angle),
            (std::abs(a) + std::abs(b)) * error};
  }

  [[nodiscard]] std::vector<Scalar> trial_scalars() const override {
    return scalars_for(true, trial_base, 1, pairs(), layouts[X].value().dtype);
  }

  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override {
    if (operand != Positions) return Problem::trial_value(operand, drawn);
    return drawn * (size_of(layouts[Positions].value().dtype) >= 4 ? 4e6 : 100);
  }

 private:
  [[nodiscard]] std::uint64_t pairs() const { return facts.number("rotary_size") / 2; }
  [[nodiscard]] bool is_interleaved() const {
    return facts.as<Pairing>("pairs") != Pairing::Halves;
  }
  [[nodiscard]] bool shares_position() const {
    const View& positions = layouts[Positions].value();
    return positions.strides[positions.rank - 1] == 0;
  }

  [[nodiscard]] Workload work_of(const Geometry& geometry) const {
    const View &x = layouts[X].value(), &y = layouts[Y].value();
    const std::uint64_t width = geometry.width, count = geometry.count;
    const std::uint64_t rates = width + (layouts[Frequencies] ? 0 : power_count(pairs() / width));
    const std::uint64_t angles = width * (shares_position() ? 1 : count);
    return {.instructions = 25 * x.rank + 14 * rates + 45 * angles + count * (20 + 14 * width),
            .bytes = x.dense_size() + y.dense_size(),
            .spaced = width > 1 || geometry.interleaved ? 4 * width * count : 0};
  }
};

}  // namespace

std::vector<Scalar> scalars_for(bool copies, double base, double scale, std::uint64_t pairs,
                                DType x) {
  std::vector<Scalar> scalars = constants_for(base, scale, pairs, real_for(x));
  scalars.emplace(scalars.begin(), std::int64_t{copies ? 1 : 0});
  return scalars;
}

std::shared_ptr<const Problem> problem_for(const Call& call, std::uint64_t rotary_size,
                                           Pairing pairing) {
  std::vector<std::optional<View>> views = layouts_of(call);
  View &y = views[Y].value(), &x = views[X].value(), &positions = views[Positions].value();
  positions = broadcast(positions, x.extents().first(x.rank - 1), "rope: the positions");
  positions.insert_axis(positions.rank);
  const std::array all{&y, &x, &positions};
  arrange_as_rows(all, x.rank - 1);
  --positions.rank;

  // A unit's heads lie along the longest axis that has one position, or else along the last.
  std::size_t shared = positions.rank - 1;
  std::uint64_t heads = 1;
  for (std::size_t axis = 0; axis < positions.rank; ++axis) {
    if (positions.strides[axis] != 0 || positions.shape[axis] <= heads) continue;
    shared = axis;
    heads = positions.shape[axis];
  }
  for (View* view : all) {
    for (Extents* numbers : {&view->shape, &view->strides}) {
      const auto from = numbers->begin() + shared;
      std::rotate(from, from + 1, numbers->begin() + positions.rank);
    }
  }

  Facts facts{call.operation.info};
  facts.set("dtype", to_string(x.dtype)).set("pairs", to_string(pairing));
  facts.set("tokens", positions.element_count() / heads).set("heads", heads);
  facts.set("head_size", x.extents().back()).set("rotary_size", rotary_size);
  return std::make_shared<Turning>(call, std::move(facts), std::move(views));
}

}  // namespace cubedock::operations::rope

#include "operations/scan/variants.hpp"

#include "operation/step_list.hpp"

#include <bit>
#include <numeric>

namespace cubedock::operations::scan {
namespace {

using namespace detail;

/// A larger cube is only for a long row that it takes alone.
constexpr std::uint32_t usual_units = 256;

/// Lavapipe ends a unit's loops after 65,535 turns in all.
constexpr std::uint64_t most_software_turns = 32768;

std::uint32_t power_for(std::uint64_t count, std::uint32_t most) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(std::bit_ceil(count), most));
}

class Tilings {
 public:
  Tilings(const Problem& problem, Types types, const Driver& driver)
      : problem_(problem), types_(types), driver_(driver) {}

  [[nodiscard]] std::vector<PortableVariant> variants() {
    for (const bool is_across : {false, true}) {
      if (is_across && inner_ == 1) break;
      for (const std::uint32_t width : widths(is_across)) {
        for (const std::uint32_t count : {1U, 2U, 4U, 8U}) {
          if (count * width > 32) break;
          add_cubes({is_across, width, count});
        }
      }
    }
    return std::move(found_);
  }

 private:
  /// A vector is worth having only where it is moved as one.
  [[nodiscard]] std::vector<std::uint32_t> widths(bool is_across) const {
    const std::size_t axis = x_.rank - (is_across ? 2 : 1);
    const auto suits = [&](const View& view) {
      std::uint64_t steps = 0;
      for (std::size_t each = 0; each < view.rank; ++each) {
        steps |= each != axis ? view.strides[each] : 0;
      }
      return view.strides[axis] == 1 && (view.offset | steps * size_of(view.dtype)) % 16 == 0 &&
             view.shape[axis] == x_.shape[axis];
    };
    const std::size_t size = std::max({size_of(x_.dtype), size_of(y_.dtype), std::size_t{2}});
    if (!suits(x_) || !suits(y_)) return {1};
    return {1, static_cast<std::uint32_t>(16 / size)};
  }

  void add_cubes(Tiling tiling) {
    const std::uint32_t size = std::min(usual_units, most_units_);
    const std::uint64_t vectors = divide_up(length_, std::uint64_t{tiling.run()});
    const std::uint64_t takers = divide_up(vectors, std::uint64_t{tiling.count});
    if (tiling.count > 1 && tiling.count >= 2 * vectors) return;
    for (const std::uint32_t segments : {1U, 4U, 8U, 32U}) {
      // Across rows, the units of a segment fill at least a line of the cache.
      const std::uint32_t most = std::max(size / segments, plane_ / (tiling.is_across ? 4 : 1));
      tiling.units = tiling.is_across
                         ? power_for(divide_up(inner_, std::uint64_t{tiling.width}), most)
                         : power_for(takers, plane_);
      tiling.segments = segments;
      const std::uint32_t sharing = tiling.units * segments;
      if (sharing > most_units_ || (segments > 1 && tiling.lanes() * segments >= 4 * takers)) break;
      const std::uint64_t slots = outer_ * divide_up(inner_, std::uint64_t{tiling.block()});
      tiling.rows = std::max({power_for(slots, size / 2 / sharing), plane_ / sharing, 1U});
      add_parts(tiling);
    }
  }

  void add_parts(Tiling tiling) {
    const std::uint64_t turns = tiling.turns(length_);
    if (driver_.info.kind == DeviceKind::Software && turns > most_software_turns) {
      tiling.parts = divide_up(turns, most_software_turns);
    }
    const std::uint64_t cubes = add(tiling), fewest = tiling.parts;
    if (tiling.count < 4 || tiling.units * tiling.segments > usual_units) return;
    for (const std::uint64_t each : {1U, 8U, 32U}) {
      const std::uint64_t wanted =
          std::max<std::uint64_t>(driver_.info.multiprocessor_count, 2) * each / cubes;
      const std::uint64_t parts = std::min(wanted, turns);
      if (parts <= fewest) continue;
      const std::uint64_t whole = divide_up(turns, divide_up(turns, parts));
      if (std::exchange(tiling.parts, whole) != whole) add(tiling);
    }
  }

  /// Gives the launch's cubes for one part.
  std::uint64_t add(const Tiling& tiling) {
    const std::vector<Step> steps = steps_for(problem_, types_, tiling);
    StepList list{driver_};
    for (const Step& step : steps) list.add(step, work_of(tiling, &step == &steps.back()));
    std::string kernel = tiling.is_across ? "across" : "along";
    Parameters params{{"width", std::to_string(tiling.width)},
                      {"count", std::to_string(tiling.count)},
                      {"segments", std::to_string(tiling.segments)}};
    if (tiling.parts > 1) {
      kernel = "split_" + kernel;
      params["parts"] = std::to_string(tiling.parts);
    }
    found_.push_back(std::move(list).finish(kernel, params));
    return steps.back().options.cube_count.axes[0];
  }

  /// The bytes that moving a view costs, and whether neighbouring units have neighbours.
  [[nodiscard]] std::pair<std::uint64_t, bool> traffic_of(const View& view,
                                                          const Tiling& tiling) const {
    const std::size_t axis = view.rank - (tiling.is_across ? 2 : 1);
    const std::uint64_t size = size_of(view.dtype), step = view.strides[axis];
    const std::uint64_t elements = std::uint64_t{tiling.units} * tiling.width;
    const std::uint64_t run = elements >= view.shape[axis] ? 64 : elements * size;
    const std::uint64_t waste =
        step > 1 ? std::min(step, 32 / size) : divide_up(std::uint64_t{64}, run);
    return {view.dense_size() * waste, step <= 1 && tiling.width == 1 && tiling.units >= plane_};
  }

  /// Of the scan, or else of summing the parts.
  [[nodiscard]] Workload work_of(const Tiling& tiling, bool scans) const {
    const auto [read, reads_as_one] = traffic_of(x_, tiling);
    const auto [written, writes_as_one] = traffic_of(y_, tiling);
    const std::uint64_t turns = tiling.turns(length_), width = tiling.width;
    const std::uint64_t rows = width / tiling.run(), vectors = turns * tiling.count;
    Workload work{.instructions = 25 * x_.rank + turns * 8 * rows + vectors * (6 + 2 * width),
                  .bytes = read,
                  .trips = turns,
                  .spaced = reads_as_one ? 0 : vectors * width};
    if (!scans) return work;

    const std::uint64_t sharing = std::uint64_t{tiling.lanes()} * tiling.segments;
    const std::uint64_t earlier = divide_up(tiling.parts - 1, sharing);
    const std::uint64_t shared = tiling.segments == 1 ? 0
                                 : tiling.is_across   ? rows * tiling.segments
                                                      : 5;
    work.instructions +=
        vectors * (2 + 4 * width + 4 * std::bit_width(std::uint64_t{tiling.lanes()})) +
        turns * (shared != 0 ? 30 + 4 * shared : 0) + earlier * 10 * rows;
    work.bytes += written;
    work.trips += divide_up(earlier, std::uint64_t{8});
    work.spaced +=
        (writes_as_one ? 0 : vectors * width) + (tiling.units < plane_ ? turns * shared : 0);
    return work;
  }

  const Problem& problem_;
  Types types_;
  const Driver& driver_;
  const View &x_ = problem_.layouts[X].value(), &y_ = problem_.layouts[Y].value();
  std::uint64_t length_ = x_.extents().back(), inner_ = x_.shape[x_.rank - 2];
  std::uint64_t outer_ = std::accumulate(x_.shape.begin(), x_.shape.begin() + x_.rank - 2,
                                         std::uint64_t{1}, std::multiplies<>{});
  std::uint32_t most_units_ = std::bit_floor(max_units_of(driver_.info));
  std::uint32_t plane_ = driver_.kernel_target.value().plane_size;
  std::vector<PortableVariant> found_;
};

}  // namespace

std::vector<KernelInfo> kernel_infos() {
  const std::vector<DType> dtypes{all_dtypes.begin(), all_dtypes.end()};
  const Parameters params{
      {"width", "The elements of a vector: 1, or 16 bytes of them"},
      {"count", "The vectors that a unit takes at a time"},
      {"segments", "The planes or units of a cube that share a row, and meet in shared memory"}};
  Parameters with_parts = params;
  with_parts["parts"] = "The cubes that share a row";
  return {
      {"along", "Neighbouring units take neighbours in a row", dtypes, params},
      {"across", "Neighbouring units take neighbouring rows", dtypes, params},
      {"split_along", "As along, after a launch that sums each cube's part", dtypes, with_parts},
      {"split_across", "The same for across", dtypes, with_parts}};
}

std::vector<PortableVariant> variants_for(const Problem& problem, Types types,
                                          const Driver& driver) {
  return Tilings{problem, types, driver}.variants();
}

}  // namespace cubedock::operations::scan

#include "operations/scan/variants.hpp"

#include "operation/workload.hpp"

#include <bit>

namespace cubedock::operations::scan {
namespace {

using namespace detail;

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
    const std::uint32_t size = std::min(256U, most_units_);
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
      tiling.rows = std::max(size / 2 / sharing, 1U);
      add_parts(tiling);
    }
  }

  void add_parts(Tiling tiling) {
    const std::uint64_t turns = tiling.turns(length_);
    if (driver_.info.kind == DeviceKind::Software && turns > most_software_turns) {
      tiling.parts = divide_up(turns, most_software_turns);
    }
    const std::uint64_t cubes = add(tiling), fewest = tiling.parts;
    if (tiling.count < 4) return;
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
    std::vector<Step> steps = steps_for(problem_, types_, tiling);
    const lang::LaunchOptions launch = steps.back().options;
    KernelVariant variant{tiling.is_across ? "across" : "along",
                          {{"width", std::to_string(tiling.width)},
                           {"count", std::to_string(tiling.count)},
                           {"segments", std::to_string(tiling.segments)}},
                          workload_of(tiling, true).seconds(launch, driver_)};
    if (tiling.parts > 1) {
      variant.kernel = "split_" + variant.kernel;
      variant.params["parts"] = std::to_string(tiling.parts);
      variant.seconds += workload_of(tiling, false).seconds(launch, driver_);
    }
    found_.push_back({std::move(variant), std::move(steps)});
    return launch.cube_count.axes[0];
  }

  /// The bytes that moving a view costs, and whether neighbouring units have neighbours.
  [[nodiscard]] std::pair<double, bool> traffic_of(const View& view, const Tiling& tiling) const {
    const std::size_t axis = view.rank - (tiling.is_across ? 2 : 1);
    const auto size = static_cast<double>(size_of(view.dtype));
    const auto step = static_cast<double>(std::max<std::uint64_t>(view.strides[axis], 1));
    const double elements = tiling.units * tiling.width;
    const double run = elements >= static_cast<double>(view.shape[axis]) ? 64 : elements * size;
    const double waste = step > 1 ? std::min(step, 32 / size) : std::max(64 / run, 1.0);
    return {static_cast<double>(view.dense_size()) * waste,
            step == 1 && tiling.width == 1 && tiling.units >= plane_};
  }

  /// Of the scan, or else of summing the parts.
  [[nodiscard]] Workload workload_of(const Tiling& tiling, bool scans) const {
    const auto [read, reads_as_one] = traffic_of(x_, tiling);
    const auto [written, writes_as_one] = traffic_of(y_, tiling);
    const auto turns = static_cast<double>(tiling.turns(length_));
    const double width = tiling.width, rows = width / tiling.run();
    const double lanes = 4.0 * (std::bit_width(tiling.lanes()) - 1);
    const double segments = tiling.segments == 1 ? 0
                            : tiling.is_across   ? 30 + 3 * rows * tiling.segments
                                                 : 50;
    const double vector = scans ? 12 + 6 * width + lanes : 6 + 2 * width;
    const double earlier =
        scans ? static_cast<double>(tiling.parts - 1) / (tiling.lanes() * tiling.segments) : 0;
    const double spaced = (reads_as_one ? 0 : 1) + (writes_as_one || !scans ? 0 : 1);
    return {.bytes = read + (scans ? written : 0),
            .instructions = 25.0 * static_cast<double>(x_.rank) + earlier * 10 * rows +
                            turns * (tiling.count * vector + 8 * rows + (scans ? segments : 0)),
            .trips = turns + std::ceil(earlier / 4) / 2,
            .spaced = turns * tiling.count * width * spaced};
  }

  const Problem& problem_;
  Types types_;
  const Driver& driver_;
  const View &x_ = problem_.layouts[X].value(), &y_ = problem_.layouts[Y].value();
  std::uint64_t length_ = x_.extents().back(), inner_ = x_.shape[x_.rank - 2];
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

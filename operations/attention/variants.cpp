#include "operations/attention/variants.hpp"

#include "operation/workload.hpp"
#include "operations/attention/q8_0.hpp"
#include "operations/attention/steps.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::operations::attention {
namespace {

using namespace detail;

/// Lavapipe ends a unit's loops after 65,535 turns in all.
constexpr double most_turns_in_software = 50000;
/// Room for what the language itself keeps in shared memory.
constexpr std::uint64_t spare_shared_size = 256;

/// A kernel with a tiling, and what it costs one unit.
struct Method {
  const char* name;
  Attend attend;
  Tiling tiling;
  double per_step;  ///< Instructions, as is the next.
  double per_cube;
  double turns_per_step;  ///< Of loops
  std::uint64_t shared_size = 0;
};

class VariantLister {
 public:
  VariantLister(const Attending& problem, const Driver& driver)
      : problem_(problem), driver_(driver), maker_(problem, driver) {}

  [[nodiscard]] std::vector<PortableVariant> list() {
    for (const int rows : {1, 2, 4}) offer(decode(rows));
    for (const int keys : {16, 32, 64}) {
      for (int units = lanes_; units <= (is_processor_ ? 1 : 4) * lanes_; units *= 2) {
        for (int count = 1; count <= (is_processor_ ? 4 : 2); ++count) {
          if (count == 1 || units == (is_processor_ ? 1 : 4) * lanes_) {
            offer(blocks(units, count, keys));
          }
        }
      }
      for (int planes = 1; planes <= 8 && may_use_tiles(); planes *= 2) offer(tiles(planes, keys));
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool has_matrix_units() const {
    return target_.has(kernel_f16_tiles) &&
           (dtype_ == DType::F16 || target_.has(kernel_bf16_tiles));
  }
  /// The language stands in for matrix units, but so slowly that it serves only to try them out.
  [[nodiscard]] bool may_use_tiles() const {
    // Lavapipe takes many seconds to compile that for larger heads.
    const bool may_stand_in =
        is_processor_ || (driver_.info.kind == DeviceKind::Software && sizes_ <= 64);
    const auto suits = [&](const View& cache) { return cache.dtype == dtype_ || is_q8_0(cache); };
    return dtype_ != DType::F32 && suits(problem_.layout(K)) && suits(problem_.layout(V)) &&
           lanes_ >= 8 && lanes_ <= 64 && (has_matrix_units() || may_stand_in);
  }

  [[nodiscard]] Method decode(int rows) const {
    return {"decode",
            attend_by_decode,
            {rows, lanes_, lanes_, is_processor_},
            sizes_ * (rows * 1.2 + 1.5) + rows * (5.0 * lanes_ + 40),
            200.0 * rows,
            2.0 + rows};
  }

  [[nodiscard]] Method blocks(int units, int count, int keys) const {
    const Tiling tiling{units * count, keys, units, is_processor_};
    const double products = sizes_ * (count * 0.85 + (count == 4 ? 0.5 : 0.35));
    return {"blocks",
            attend_by_blocks,
            tiling,
            keys * (products + 25 * count + 4 * sizes_ / units) + 3.0 * count * form_.value_size,
            count * sizes_ * (is_processor_ ? 2.0 * lanes_ : 10),
            keys * (sizes_ / 12 + 4 + count) + tiling.rows,
            shared_size_of_blocks(form_, tiling)};
  }

  [[nodiscard]] Method tiles(int planes, int keys) const {
    const Tiling tiling{planes * lang::tile_size, keys, planes * lanes_, is_processor_};
    const double products = keys * sizes_ / (lang::tile_size * lang::tile_size);
    const double fetched = keys * sizes_ / 8 / tiling.units;
    // Roughly a unit's registers. Those past 255 spill.
    const bool decodes = form_.has_q8_0_keys || form_.has_q8_0_values;
    const double held =
        form_.head_size / 4.0 + form_.value_size / 2.0 + keys + (decodes ? 5 : 2) * fetched + 40;
    const double per_step =
        products * (has_matrix_units() ? 10 : 3000) + 7 * keys + 8 * fetched + 60;
    return {"tiles", attend_by_tiles, tiling,
            // The largest cube has a multiprocessor to itself, which then idles at each barrier.
            per_step * (1 + std::max(held - 255, 0.0) / 50) * (planes == 8 ? 1.15 : 1), 4 * sizes_,
            products * 700 + tiling.rows * keys, shared_size_of_tiles(form_, tiling)};
  }

  /// The most keys that a cube's rows see.
  [[nodiscard]] double span_of(const Tiling& tiling) const {
    const auto capacity = static_cast<double>(problem_.capacity);
    if (!form_.has_window) return capacity;
    const double window = static_cast<double>(problem_.window) * (form_.is_causal ? 1 : 2);
    return std::min(capacity, window + tiling.rows / static_cast<double>(form_.group) + 1);
  }

  void offer(Method method) {
    Tiling& tiling = method.tiling;
    const std::uint64_t limit = driver_.info.max_shared_memory_size;
    if (std::cmp_greater(tiling.units, max_units_of(driver_.info)) ||
        (limit != 0 && method.shared_size + spare_shared_size > limit)) {
      return;
    }
    const auto counts = maker_.launch(tiling).cube_count.axes;
    const double steps = std::ceil(span_of(tiling) / tiling.keys);
    const double repairs =
        form_.hides_keys() ? 1.0 * tiling.keys * tiling.rows * lanes_ / tiling.units : 0;
    const double turns =
        driver_.info.kind == DeviceKind::Software ? method.turns_per_step + repairs : 0;
    const double most_cubes =
        32 * std::max<double>(static_cast<double>(driver_.info.multiprocessor_count), 4);
    // Only the kernel that needs the fewest parts may be forced to have many.
    bool is_needed = method.shared_size == 0;
    for (;; tiling.parts *= 2) {
      const auto parts = static_cast<double>(tiling.parts);
      const bool is_useful =
          parts <= 4 ||
          (parts <= steps && static_cast<double>(counts[0] * counts[2]) * parts <= most_cubes);
      if (!is_useful && !is_needed) return;
      if (std::ceil(steps / parts) * turns > most_turns_in_software) continue;
      is_needed = false;
      found_.push_back({{method.name,
                         {{"rows", std::to_string(tiling.rows)},
                          {"keys", std::to_string(tiling.keys)},
                          {"parts", std::to_string(tiling.parts)}},
                         estimate(method),
                         maker_.scratch_size(tiling)},
                        {},
                        [maker = maker_, method] {
                          return maker.steps(method.name, method.attend, method.tiling);
                        }});
    }
  }

  [[nodiscard]] double estimate(const Method& method) const {
    const Tiling& tiling = method.tiling;
    const lang::LaunchOptions launch = maker_.launch(tiling);
    const auto queries = static_cast<double>(problem_.layout(Q).shape[2]);
    double span = span_of(tiling);
    if (form_.is_causal && !form_.has_window) {
      const double own = tiling.rows / static_cast<double>(form_.group);
      span -= std::max(std::min(queries, span) - own, 0.0) / 2;
    }
    const auto parts = static_cast<double>(tiling.parts);
    const double steps = std::ceil(span / tiling.keys / parts);
    const auto [row_tiles, _, heads] = launch.cube_count.axes;
    const double once =
        static_cast<double>(heads * size_of(problem_.layout(K).dtype)) * span * sizes_;
    const auto passed = static_cast<double>(maker_.scratch_size(tiling));
    // Other rows find the same keys in the cache.
    const auto count = [](double x) { return static_cast<std::uint64_t>(std::min(x, 1e18)); };
    const Workload attending{
        .instructions = count(method.per_cube + steps * method.per_step),
        .bytes = count(once * (0.8 + 0.2 * static_cast<double>(row_tiles)) + passed),
        .trips = count(2 + 2 * steps)};
    const double merging =
        parts == 1 ? 0 : 2e-6 + 8e-9 * parts + passed / (is_processor_ ? 5e9 : 2e12);
    return attending.seconds(launch, driver_) + merging;
  }

  const Attending& problem_;
  const Driver& driver_;
  StepMaker maker_;
  const Form& form_ = problem_.form;
  const KernelTarget& target_ = driver_.kernel_target.value();
  DType dtype_ = form_.factor_dtype;
  int lanes_ = static_cast<int>(target_.plane_size);
  bool is_processor_ = target_.target == "x86_64";
  double sizes_ = form_.head_size + form_.value_size;
  std::vector<PortableVariant> found_;
};

}  // namespace

std::vector<KernelInfo> list_kernels() {
  const auto kernel = [](const char* name, const char* summary, std::vector<DType> dtypes,
                         const char* rows, const char* keys) {
    return KernelInfo{name,
                      summary,
                      std::move(dtypes),
                      {{"rows", rows},
                       {"keys", keys},
                       {"parts", "Parts of the keys that are summed apart: a power of two"}}};
  };
  const std::vector all{DType::F32, DType::F16, DType::BF16};
  const char* step = "Keys in a step: 16, 32 or 64";
  return {
      kernel("decode", "A plane reads the cache straight into registers, for few queries", all,
             "A cube's queries times heads: 1, 2 or 4", "Keys in a step: the plane size"),
      kernel(
          "blocks", "Each unit has whole queries, and blocks of f32 sums in registers", all,
          "A cube's queries times heads: the plane size times 1 to 4 on cpu, or else 1, 2, 4 or 8",
          step),
      kernel("tiles", "Each plane has 16 queries on the matrix units", all,
             "A cube's queries times heads: 16, 32, 64 or 128", step)};
}

std::vector<PortableVariant> list_variants(const Attending& problem, const Driver& driver) {
  return VariantLister{problem, driver}.list();
}

}  // namespace cubedock::operations::attention

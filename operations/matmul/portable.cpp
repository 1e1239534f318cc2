#include "operations/matmul/portable.hpp"

#include "operations/matmul/portable_kernels.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace cubedock::operations::matmul {
namespace {

constexpr const char* portable_name = "portable";

/// Parts of K start on a tile of every tiling.
constexpr std::uint64_t part_step = 32, least_part_length = 128;
/// Lavapipe ends a unit's loops after 65,535 turns in all.
constexpr std::uint64_t most_part_length_in_software = 32768;
/// With more sums than this, the tiles of D alone keep a device busy.
constexpr std::uint64_t most_partial_sums = std::uint64_t{1} << 22;

class VariantLister {
 public:
  VariantLister(const Driver& driver, const Problem& problem, const PluginProblem& form)
      : device_(driver.info),
        target_(driver.kernel_target.value()),
        problem_(problem),
        sizes_(form.abi),
        is_transposed_(form.is_transposed) {}

  [[nodiscard]] std::vector<PortableVariant> list() const {
    std::vector<PortableVariant> variants;
    for (std::size_t index = 0; index < tilings.size(); ++index) {
      const Tiling& tiling = tilings[index];
      if (!fits(tiling)) continue;
      for (const std::uint64_t split : splits()) {
        const Parameters params{{"tile_m", std::to_string(tiling.m)},
                                {"tile_n", std::to_string(tiling.n)},
                                {"matrix_units", tiling.on_matrix_units ? "true" : "false"},
                                {"split_k", std::to_string(split)}};
        const std::uint64_t length = align_up(divide_up(sizes_.k, split), part_step);
        variants.push_back(
            {{portable_name, params, estimate(tiling, length)}, steps(index, length)});
      }
    }
    return variants;
  }

 private:
  [[nodiscard]] bool is_gpu() const { return device_.kind <= DeviceKind::Integrated; }
  [[nodiscard]] bool has_matrix_units() const {
    return target_.has(kernel_f16_tiles) &&
           (input_ == DType::F16 || target_.has(kernel_bf16_tiles));
  }
  [[nodiscard]] std::uint64_t element_count() const { return sizes_.batch * sizes_.m * sizes_.n; }
  [[nodiscard]] std::uint32_t units_of(const Tiling& tiling) const {
    return tiling.part_count() * (tiling.on_matrix_units ? target_.plane_size : 1);
  }

  [[nodiscard]] bool fits(const Tiling& tiling) const {
    std::uint64_t shared = tiling.k * ((tiling.m + tiling.n) * size_of(sum_) + 2UL * line_padding);
    if (tiling.on_matrix_units) {
      // The language stands in for matrix units, but slowly: only the small tiling is of any use,
      // and that only to try it out.
      const bool may_stand_in =
          device_.kind == DeviceKind::Cpu && target_.plane_size >= 8 && tiling.m == 64;
      if ((input_ != DType::F16 && input_ != DType::BF16) ||
          !(has_matrix_units() || may_stand_in)) {
        return false;
      }
      shared =
          (tiling.m + tiling.n) * (tiling.k * 2UL + line_padding) + tiling.part_count() * 3 * kib;
    }
    const std::uint64_t limit = device_.max_shared_memory_size;
    return units_of(tiling) <= max_units_of(device_) && (limit == 0 || shared <= limit);
  }

  [[nodiscard]] std::vector<std::uint64_t> splits() const {
    const bool is_limited = device_.kind == DeviceKind::Software;
    std::vector splits{is_limited ? divide_up(sizes_.k, most_part_length_in_software) : 1};
    for (std::uint64_t next = 4 * splits.back(); splits.size() < 4; next *= 4) {
      if (sizes_.k / next < least_part_length || element_count() > most_partial_sums / next) break;
      splits.push_back(next);
    }
    return splits;
  }

  /// Work is counted in multiply-adds of one unit. The figures are those of a typical device.
  [[nodiscard]] double estimate(const Tiling& tiling, std::uint64_t length) const {
    const double area = tiling.m * tiling.n, edge = tiling.m + tiling.n;
    double per_product = 1 + (is_gpu() ? 2 : 1) * (1.0 / tiling.part_m + 1.0 / tiling.part_n);
    if (!is_gpu() && tiling.part_m * tiling.part_n > 16) per_product *= 2;  // Registers run out.
    // A vector's lanes then lie in several rows and columns, and must gather what they read.
    const auto across = static_cast<std::uint32_t>(tiling.n / tiling.part_n);
    if (!is_gpu() && across > 1 && across < target_.plane_size) per_product *= 6;
    if (tiling.on_matrix_units) per_product = has_matrix_units() ? 0.2 : 50;
    const double per_load = tiling.on_matrix_units ? 6 : 16;

    const auto depth = static_cast<double>(length);
    const auto parts = static_cast<double>(divide_up(sizes_.k, length));
    const auto tiles = static_cast<double>(sizes_.batch * divide_up(sizes_.m, tiling.m) *
                                           divide_up(sizes_.n, tiling.n));
    const auto processors =
        static_cast<double>(std::max<std::uint64_t>(device_.multiprocessor_count, 1));
    const double rate = is_gpu() ? 2e11 : 2e10, wait_for_memory = is_gpu() ? 5e-7 : 0;

    const double per_cube = (depth * (area * per_product + edge * per_load) + 30 * area) / rate;
    const double products = std::max(per_cube * tiles * parts / processors,
                                     per_cube + depth / tiling.k * wait_for_memory);
    constexpr double per_launch = 3e-6;
    if (parts == 1) return per_launch + products;
    return 2 * per_launch + products +
           (parts * 60 * static_cast<double>(element_count())) / (rate * processors);
  }

  /// In the form in which D is stored by rows.
  [[nodiscard]] OperandArgument operand(Operand wanted) const {
    if (!is_transposed_) return {wanted};
    const Operand given = wanted == A ? B : wanted == B ? A : wanted;
    std::optional<View> layout = problem_.layouts[given];
    if (layout) {
      std::swap(layout->shape[1], layout->shape[2]);
      std::swap(layout->strides[1], layout->strides[2]);
    }
    return {given, layout};
  }

  [[nodiscard]] ScratchArgument sums_of_shape(std::initializer_list<std::uint64_t> shape) const {
    return {view_of(TensorLayout{sum_, shape})};
  }

  [[nodiscard]] std::vector<Step> steps(std::size_t index, std::uint64_t length) const {
    const Tiling& tiling = tilings[index];
    const std::uint64_t batch = sizes_.batch, m = sizes_.m, n = sizes_.n;
    const std::uint64_t parts = divide_up(sizes_.k, length);
    // This target's vectors hold neighbouring units, which should then have neighbouring elements.
    const int max_width = target_.target == "x86_64" ? 1 : tiling.on_matrix_units ? 8 : 4;
    const auto multiplying = [&](std::vector<StepArgument> arguments) {
      arguments.insert(arguments.end(), {operand(A), operand(B), length, index, max_width});
      return Step{tiled_product(),
                  {.cube_count = {divide_up(n, tiling.n), divide_up(m, tiling.m), batch * parts},
                   .cube_size = {units_of(tiling)}},
                  std::move(arguments)};
    };
    std::vector<StepArgument> epilogue{operand(D),
                                       operand(C),
                                       operand(Bias),
                                       operand(ScaleA),
                                       operand(ScaleB),
                                       ScalarArgument{Alpha, sum_},
                                       ScalarArgument{Beta, sum_},
                                       Activation{sizes_.activation}};
    if (parts == 1) return {multiplying(epilogue)};

    const ScratchArgument absent = sums_of_shape({0});
    const lang::Argument one{std::int64_t{1}, sum_};
    epilogue.emplace_back(sums_of_shape({parts, batch, m, n}));
    return {multiplying({sums_of_shape({parts * batch, m, n}), absent, absent, absent, absent, one,
                         one, Activation::None}),
            Step{sum_of_parts(), unit_for_each(element_count(), device_), epilogue}};
  }

  const DeviceInfo& device_;
  const KernelTarget& target_;
  const Problem& problem_;
  const cubedock_matmul_problem& sizes_;
  bool is_transposed_;
  DType input_{sizes_.input_dtype};
  DType sum_ = sum_dtype(input_);
};

}  // namespace

KernelInfo portable_kernel() {
  return {
      portable_name,
      "Tiles in shared memory, for any backend. It runs where the backend's own kernels cannot",
      {product_dtypes.begin(), product_dtypes.end() - 1},
      {{"tile_m",
        "Rows of a cube's tile: 128, 64, 32 or 8 for a square one, or 4 by 64, or 64 by 4"},
       {"tile_n", "Columns of that tile"},
       {"matrix_units", "true or false; true is for f16 and bf16, with a square tile of 128 or 64"},
       {"split_k", "Parts of K that are summed apart: 1, and for a small D also 4, 16 or 64"}}};
}

std::vector<PortableVariant> list_portable_variants(const Driver& driver, const Problem& problem,
                                                    const PluginProblem& form) {
  return VariantLister{driver, problem, form}.list();
}

}  // namespace cubedock::operations::matmul

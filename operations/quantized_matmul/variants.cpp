// The variants of a product: their tilings, their steps and their estimates.
#include "operation/workload.hpp"
#include "operations/quantized_matmul/preparation.hpp"
#include "operations/quantized_matmul/problem.hpp"

#include <bit>

namespace cubedock::operations::quantized_matmul {
namespace {

using namespace detail;

enum class Method : std::uint8_t { Units, Tiles, AddParts };

/// `own` is scratch memory that only one method knows.
void multiply(const Array& d, const Array& c, const Array& bias, const Array& x,
              const Array& bodies, const Array& heads, const Array& experts, const Array& order,
              const Array& own, const Real& alpha, const Real& beta, Activation activation,
              std::int64_t arrangement, std::int64_t tiling, Method method) {
  const Operands operands{d,
                          c,
                          bias,
                          x,
                          bodies,
                          heads,
                          experts,
                          order,
                          alpha,
                          beta,
                          activation,
                          std::bit_cast<quantized::Arrangement>(arrangement),
                          std::bit_cast<Tiling>(tiling)};
  constexpr std::array methods{multiply_in_units, multiply_in_tiles, add_parts};
  methods.at(static_cast<std::size_t>(method))(operands, own);
}

constexpr lang::KernelOptions unchecked{.check_bounds = false};
constexpr View absent{.rank = 1};

Workload work_of(double instructions, double turns) {
  return {.instructions = element_cast<std::uint32_t>(instructions),
          .trips = element_cast<std::uint32_t>(turns + 1)};
}

class VariantLister {
 public:
  VariantLister(const Product& problem, const Driver& driver)
      : problem_(problem), driver_(driver) {}

  [[nodiscard]] std::vector<PortableVariant> list() && {
    const bool may_round = problem_.is_quantized() && problem_.settings.precision == Rounding::Int8;
    for (std::uint8_t rows = 1; rows <= 8 && rows < 2 * sharing_lines(); rows *= 2) {
      list_units(rows, false);
      if (may_round) list_units(rows, true);
    }
    if (const std::optional<DType> dtype = problem_.narrow_dtype(); dtype && has_tiles(*dtype)) {
      for (int rows = 16; rows <= 128 && (rows == 16 || rows < 2 * sharing_lines()); rows *= 2) {
        list_tiles(static_cast<std::uint8_t>(rows), *dtype);
      }
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_processor() const { return driver_.info.kind == DeviceKind::Cpu; }
  [[nodiscard]] bool is_grouped() const { return problem_.layouts[Experts].has_value(); }
  [[nodiscard]] bool sorts(const Tiling& tiling) const { return is_grouped() && tiling.rows > 1; }
  [[nodiscard]] std::uint64_t lines() const { return d_.shape[0] * d_.shape[1]; }
  /// The most that can have the same weights.
  [[nodiscard]] double sharing_lines() const {
    return std::max(static_cast<double>(is_grouped() ? lines() : d_.shape[1]), 1.0);
  }
  [[nodiscard]] bool has_matrix_units(DType dtype) const {
    return target_.has(dtype == DType::F16 ? kernel_f16_tiles : kernel_bf16_tiles);
  }
  /// On a processor the language stands in for them, which is only of use to try the kernel out.
  [[nodiscard]] bool has_tiles(DType dtype) const {
    return has_matrix_units(dtype) || (is_processor() && target_.plane_size >= 8);
  }
  [[nodiscard]] std::uint8_t width() const { return k_ % 8 == 0 ? 8 : 1; }

  void list_units(std::uint8_t rows, bool in_int8) {
    Tiling tiling{.rows = rows, .width = width(), .rounds = in_int8};
    const bool is_quantized = problem_.is_quantized();
    // A processor's lanes gain more from agreeing on x than from neighbouring blocks.
    tiling.is_along_k =
        is_quantized ? arrangement_.is_plain() && !is_processor() : w_.strides[1] != 1;
    if (is_processor()) {
      if (!is_quantized) tiling.width = 1;
      (tiling.is_along_k ? tiling.parts : tiling.columns) =
          static_cast<std::uint8_t>(target_.plane_size);
      return add_units(tiling);
    }
    const std::uint64_t step = is_quantized ? arrangement_.info().values : tiling.width;
    const bool is_card = driver_.info.kind != DeviceKind::Software;
    if (is_card && step == quantized::strip_size && rows <= 2 && k_ % (4 * step) == 0)
      tiling.blocks = 4;
    for (const int columns : {tiling.is_along_k ? 2 : 8, tiling.is_along_k ? 8 : 32}) {
      const std::uint64_t most = std::min(512, 64 * columns);
      for (std::uint64_t units = 64; units <= std::min<std::uint64_t>(most, max_units_);
           units *= 2) {
        tiling.columns = static_cast<std::uint8_t>(columns);
        tiling.parts = static_cast<std::uint8_t>(units / columns);
        add_units(tiling);
        if (tiling.parts * tiling.blocks * step >= k_) break;
      }
    }
  }

  void add_units(const Tiling& tiling) {
    const bool is_quantized = problem_.is_quantized();
    const double step = is_quantized ? tiling.blocks * arrangement_.info().values : tiling.width;
    const double turns = std::ceil(static_cast<double>(k_) / step / tiling.parts);
    const double per_line = tiling.rounds ? 0.5 : x_.dtype == DType::F32 ? 1.5 : 2.5;
    const double per_value = (tiling.rounds || !is_quantized ? 0.7 : 4) + tiling.rows * per_line;
    add(tiling.rounds ? "int8" : "units", Method::Units, tiling, tiling.columns * tiling.parts,
        work_of(100 + 2.0 * tiling.parts + turns * step * per_value, turns));
  }

  void list_tiles(std::uint8_t rows, DType dtype) {
    const int depth = tile_depth(static_cast<int>(target_.plane_size));
    for (const std::uint8_t columns : {std::uint8_t{64}, std::uint8_t{128}}) {
      const std::uint32_t units = columns / 16 * target_.plane_size;
      const std::uint64_t shared = (rows + columns) * (depth + 8UL) * 2 + columns * 64UL;
      const std::uint64_t limit = driver_.info.max_shared_memory_size;
      if (units > max_units_ || (limit != 0 && shared > limit)) continue;
      for (std::uint8_t parts = 1; parts <= 16; parts *= 2) {
        if (parts > 1 && (k_ < 256UL * parts || d_.element_count() * parts > most_partial_sums))
          break;
        const double turns = std::ceil(static_cast<double>(k_) / depth / parts);
        const double per_turn =
            (problem_.is_quantized() ? 220 : 50) + (2.5 + 40.0 / columns) * rows;
        const double slowness = has_matrix_units(dtype) ? 1 : 1000;
        add("tiles", Method::Tiles,
            {rows, columns, parts, width(), 1, false, dtype == DType::F16, true}, units,
            work_of(100 + 15.0 * rows + turns * per_turn * slowness, turns));
      }
    }
  }

  void add(const char* kernel, Method method, const Tiling& tiling, std::uint32_t units,
           Workload workload) {
    if (sorts(tiling) && lines() >= std::uint64_t{1} << 30) return;
    const std::uint64_t across = divide_up(d_.shape[2], std::uint64_t{tiling.columns}) *
                                 (method == Method::Tiles ? tiling.parts : 1);
    lang::LaunchOptions launch{
        .cube_count = {divide_up(d_.shape[1], std::uint64_t{tiling.rows}), across, d_.shape[0]},
        .cube_size = {units}};
    if (sorts(tiling)) launch.cube_count = {lines() / tiling.rows + w_.shape[0] + 1, across};
    std::vector<Step> all = steps(method, tiling, launch);

    // With even ids, so many matrices are used, and so many tiles have lines.
    auto used = static_cast<double>(w_.shape[0]);
    if (is_grouped() && used > 0) used *= -std::expm1(-static_cast<double>(lines()) / used);
    auto tiles = static_cast<double>(launch.cube_count.axes[0] * launch.cube_count.axes[2]);
    if (sorts(tiling)) {
      tiles = std::max(used, static_cast<double>(lines()) / tiling.rows + used / 2);
      launch.cube_count.axes[0] = static_cast<std::uint64_t>(std::ceil(tiles));
    }
    // Further tiles find the weights in the cache.
    workload.bytes =
        w_.shape[1] * w_.shape[2] * size_of(w_.dtype) *
        static_cast<std::uint64_t>(std::ceil(used + (tiles - used) * (is_processor() ? 0.1 : 0.4)));
    double seconds = workload.seconds(launch, driver_) + (sorts(tiling) ? 3e-6 : 0);
    if (method == Method::Units && tiling.rounds) seconds += 2e-6;
    if (method == Method::Tiles && tiling.parts > 1) {
      const Workload adding{.instructions = 100, .bytes = 8 * d_.element_count() * tiling.parts};
      seconds += adding.seconds(all.back().options, driver_);
    }
    const Parameters params{{"rows", std::to_string(tiling.rows)},
                            {"columns", std::to_string(tiling.columns)},
                            {"parts", std::to_string(tiling.parts)}};
    found_.push_back({{kernel, params, seconds}, std::move(all)});
  }

  [[nodiscard]] std::vector<Step> steps(Method method, const Tiling& tiling,
                                        const lang::LaunchOptions& launch) const {
    std::vector<Step> all;
    View order = absent, own = absent;
    if (sorts(tiling)) {
      order = view_of(TensorLayout{DType::I32, {launch.cube_count.axes[0], tiling.rows}});
      all.push_back(
          {built_in<sort_by_expert>("sort by expert"),
           {.cube_count = {w_.shape[0] + 1}, .cube_size = {std::min(max_units_, 256U)}},
           {ScratchArgument{order}, OperandArgument{Experts}, w_.shape[0], int{tiling.rows}}});
    }
    const std::uint64_t start = align_up(order.span(), 256);
    const bool is_split = method == Method::Tiles && tiling.parts > 1;
    if (method == Method::Units && tiling.rounds) all.push_back(rounding_step(own, start));
    if (is_split) {
      own = view_of(TensorLayout{
          DType::F32, {tiling.parts, d_.shape[0], d_.shape[1], d_.shape[2]}, {}, start});
    }

    const auto step = [&](Method part, const lang::LaunchOptions& options) {
      const bool is_quantized = problem_.is_quantized();
      return Step{
          built_in<multiply>("quantized matmul", unchecked),
          options,
          {OperandArgument{D}, OperandArgument{C}, OperandArgument{Bias}, OperandArgument{X},
           OperandArgument{W, is_quantized ? as_bodies(w_, arrangement_) : w_},
           OperandArgument{W, is_quantized ? as_heads(w_, arrangement_) : absent},
           OperandArgument{Experts}, ScratchArgument{order}, ScratchArgument{own},
           ScalarArgument{Alpha, DType::F32}, ScalarArgument{Beta, DType::F32},
           problem_.settings.activation, std::bit_cast<std::int64_t>(arrangement_),
           std::bit_cast<std::int64_t>(tiling), part}};
    };
    all.push_back(step(method, launch));
    if (is_split)
      all.push_back(step(Method::AddParts, unit_for_each(d_.element_count(), driver_.info)));
    return all;
  }

  /// A line that is repeated is rounded once.
  [[nodiscard]] Step rounding_step(View& rounded, std::uint64_t start) const {
    View strips = x_;
    for (const std::size_t axis : {0, 1}) {
      if (x_.strides[axis] == 0) strips.shape[axis] = 1;
    }
    strips.shape[2] /= quantized::strip_size;
    // x86 repeats a float across a vector as it loads it.
    const DType dtype = target_.target == "x86_64" ? DType::F32 : DType::I32;
    const std::uint64_t words = strips.shape[2] * rounded_strip_size;
    const View own =
        view_of(TensorLayout{dtype, {strips.shape[0], strips.shape[1], words}, {}, start});
    rounded = broadcast(own, std::array{x_.shape[0], x_.shape[1], words}, "x");
    return {built_in<round_to_int8>("round to int8", unchecked),
            unit_for_each(strips.element_count(), driver_.info),
            {ScratchArgument{own}, OperandArgument{X}, ShapeArgument{strips}}};
  }

  /// With more, the tiles of D alone keep a device busy.
  static constexpr std::uint64_t most_partial_sums = std::uint64_t{1} << 22;

  const Product& problem_;
  const Driver& driver_;
  const KernelTarget& target_ = driver_.kernel_target.value();
  const View &d_ = problem_.layouts[D].value(), &x_ = problem_.layouts[X].value();
  const View& w_ = problem_.layouts[W].value();
  const quantized::Arrangement& arrangement_ = problem_.settings.arrangement;
  std::uint64_t k_ = x_.shape[2];
  std::uint32_t max_units_ = max_units_of(driver_.info);
  std::vector<PortableVariant> found_;
};

}  // namespace

std::vector<PortableVariant> Product::portable_variants(const Driver& driver) const {
  return VariantLister{*this, driver}.list();
}

std::vector<KernelInfo> kernel_infos() {
  const std::vector dtypes{DType::F32, DType::F16, DType::BF16};
  const Parameters of_units{{"rows", "A unit's rows of x: 1, 2, 4 or 8. With 1, no sort by expert"},
                            {"columns", "A cube's rows of the weights"},
                            {"parts", "The units that share such a row"}};
  return {{"units", "Each unit decodes a row of the weights, and sums in f32", dtypes, of_units},
          {"int8", "The same with products of bytes, for the precision int8", dtypes, of_units},
          {"tiles",
           "The matrix units multiply weights that are expanded in shared memory",
           dtypes,
           {{"rows", "A cube's rows of x: 16, 32, 64 or 128"},
            {"columns", "Its rows of the weights: 64 or 128"},
            {"parts", "Parts of k that cubes sum apart: 1, 2, 4, 8 or 16"}}}};
}

}  // namespace cubedock::operations::quantized_matmul

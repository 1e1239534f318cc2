#include "matmul/hopper/machine.hpp"
#include "quantized/kernels.hpp"
#include "quantized/product.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <cmath>

CUBEDOCK_DECLARE_IMAGE(quantized_few_rows);

namespace cubedock::gpu::quantized {
namespace {

constexpr unsigned max_few_rows = 16;
/// Each tile goes over its weights again. With more, kernels for many rows are quicker.
constexpr double max_passes = 4.5;
/// The bytes that a multiprocessor can receive in the pause between two kernels.
constexpr unsigned prefetch_size = 112 << 10;

struct FewRowsShape {
  unsigned rows;
  bool sorts;
  unsigned slices, planes, stages, clusters;
  bool defers_next;

  static FewRowsShape from(const Parameters& params) {
    const auto number = [&](std::string_view name) {
      return static_cast<unsigned>(sdk::find_integer(params, name).value());
    };
    return {number("rows"),
            sdk::find_flag(params, "sort").value(),
            number("slices"),
            number("planes"),
            number("stages"),
            number("clusters"),
            sdk::find_flag(params, "defer").value()};
  }

  [[nodiscard]] Parameters params() const {
    return {{"rows", std::to_string(rows)},           {"sort", sorts ? "true" : "false"},
            {"slices", std::to_string(slices)},       {"planes", std::to_string(planes)},
            {"stages", std::to_string(stages)},       {"clusters", std::to_string(clusters)},
            {"defer", defers_next ? "true" : "false"}};
  }
};

/// A launch, and where its shared memory goes.
struct FewRowsLayout {
  FewRowsLayout(const DeviceFigures& figures, const Tiling& tiling, const FewRowsShape& shape,
                bool prefetches) {
    const Product& product = tiling.product;
    const std::uint64_t chunks = divide_up(product.chunks, shape.slices);
    const std::uint64_t depth = chunks * product.chunk_depth, pitch = 2 * depth + 16;
    const std::uint64_t x_offset =
        few_rows_barriers_size + shape.planes * shape.stages * product.chunk_size;
    const std::uint64_t sums_offset = x_offset + product.tile_lines * pitch;
    const std::uint64_t slot_size = product.tile_lines * sum_pitch * sizeof(float);
    const std::uint64_t most = figures.info.max_shared_memory_size;
    if (sums_offset + shape.planes * slot_size > most) return;

    // A round has one slot for each plane, and one for each group but the first.
    const std::uint64_t groups = groups_of(product);
    const std::uint64_t wanted =
        std::min(groups, divide_up(product.tile_count * groups, shape.clusters));
    const std::uint64_t room = std::min<std::uint64_t>(most - sums_offset, 48 << 10) / slot_size;
    const std::uint64_t round_groups =
        divide_up(wanted, divide_up(wanted, room + 1 - shape.planes));
    const auto narrow = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
    arguments = {.groups = SmallDivisor::of(groups),
                 .round_groups = narrow(round_groups),
                 .slices = SmallDivisor::of(shape.slices),
                 .slice_chunks = SmallDivisor::of(chunks),
                 .slice_runs = SmallDivisor::of(depth / step_depth << product.run_shift),
                 .planes = SmallDivisor::of(shape.planes),
                 .clusters = SmallDivisor::of(shape.clusters),
                 .stages = shape.stages,
                 .x_offset = narrow(x_offset),
                 .x_pitch = narrow(pitch),
                 .sums_offset = narrow(sums_offset),
                 .chunks_ahead =
                     prefetches ? narrow(prefetch_size / (shape.planes * product.chunk_size)) : 0,
                 .defers_next = shape.defers_next};
    launch = {std::uint64_t{shape.clusters} * shape.slices, 32 * shape.planes,
              narrow(sums_offset + (round_groups + shape.planes - 1) * slot_size), shape.slices};
  }

  [[nodiscard]] bool fits() const { return launch.shared_memory_size != 0; }

  FewRowsArguments arguments{};
  Launch launch;
};

class FewRowsPlan final : public sdk::OperationPlan {
 public:
  FewRowsPlan(Device& device, const Tiling& tiling, const FewRowsLayout& layout)
      : function_(device.function(cubedock_image_quantized_few_rows,
                                  tiling.product.tile_lines > 8 ? "few_rows_16" : "few_rows_8")),
        tiling_(tiling),
        layout_(layout) {}

  void run(sdk::Stream& given, const sdk::OperationArguments& addresses) const override {
    auto& stream = static_cast<Stream&>(given);
    FewRowsArguments arguments = layout_.arguments;
    arguments.product = tiling_.start(stream, addresses);
    stream.launch(function_, layout_.launch, arguments);
  }

 private:
  FunctionHandle function_;
  Tiling tiling_;
  FewRowsLayout layout_;
};

class FewRowsKernel final : public sdk::OperationKernel {
 public:
  explicit FewRowsKernel(Device& device) : device_(device), figures_(device.figures()) {
    const auto all = static_cast<unsigned>(figures_.info.multiprocessor_count);
    usable_[1] = all;
    if (figures_.max_cluster_size < 2) return;
    usable_[2] = all / 2 * 2;
    if (figures_.architecture == 90) usable_ = hopper::Machine::of(device).usable_multiprocessors;
  }

  [[nodiscard]] sdk::OperationKernelInfo info() const override {
    return {"few_rows",
            "each plane streams weights and expands them in registers, for up to 16 rows at a time",
            {DType::F32, DType::F16, DType::BF16},
            {{"rows", "the rows of x in a tile: 1 to 16"},
             {"sort", "whether rows are sorted by expert; otherwise each has a tile"},
             {"slices", "the cubes of a cluster, which share k: 1 to 8"},
             {"planes", "in a cube: 1 to 16"},
             {"stages", "the chunks of weights that a plane has room for: 2 to 8"},
             {"defer", "whether the next kernel starts only near the end, and not at once"},
             {"clusters", "those that share the tiles and their columns"}}};
  }

  [[nodiscard]] std::vector<sdk::OperationVariant> variants(
      const sdk::OperationProblem& problem, const Parameters& fixed) const override {
    const Product product = product_of(problem);
    const bool is_routed = has_experts(problem);
    std::vector<sdk::OperationVariant> found;
    for (const auto& [rows, sorts] : tilings(product, is_routed, fixed)) {
      const Tiling tiling{product, is_routed, rows, sorts};
      const bool is_wasteful = tiling.expected_tiles > max_passes * tiling.expected_matrices;
      if (is_wasteful && !fixed.contains("rows")) continue;
      for (const FewRowsShape& shape : shapes(tiling, fixed)) {
        const FewRowsLayout layout{figures_, tiling, shape, false};
        if (!layout.fits()) continue;
        found.push_back({shape.params(), seconds(tiling, shape, layout), tiling.scratch_size});
      }
    }
    if (found.empty()) sdk::refuse("x has too many rows, or they do not fit into shared memory");
    return found;
  }

  [[nodiscard]] std::unique_ptr<sdk::OperationPlan> create_plan(
      const sdk::OperationProblem& problem, const Parameters& params) override {
    const FewRowsShape shape = FewRowsShape::from(params);
    const bool is_routed = has_experts(problem);
    const Tiling tiling{product_of(problem), is_routed, shape.rows, shape.sorts};
    const bool prefetches = !is_routed && tiling.product.format != plain_format;
    return std::make_unique<FewRowsPlan>(device_, tiling,
                                         FewRowsLayout{figures_, tiling, shape, prefetches});
  }

 private:
  /// The rows of a tile, and whether to sort.
  static std::vector<std::pair<unsigned, bool>> tilings(const Product& product, bool is_routed,
                                                        const Parameters& fixed) {
    const std::uint32_t lines = is_routed ? product.lines : product.inner.value;
    std::vector<std::pair<unsigned, bool>> found;
    if (const auto rows = sdk::find_integer(fixed, "rows", 1, max_few_rows)) {
      return {{static_cast<unsigned>(*rows), is_routed && *rows > 1}};
    }
    for (const unsigned most : {1U, 4U, 8U, max_few_rows}) {
      const auto rows = static_cast<unsigned>(divide_up(lines, divide_up(lines, most)));
      const std::pair tiling{is_routed ? std::min(most, lines) : rows,
                             is_routed && most > 1 && lines > 1};
      if (found.empty() || found.back() != tiling) found.push_back(tiling);
    }
    return found;
  }

  [[nodiscard]] std::vector<FewRowsShape> shapes(const Tiling& tiling,
                                                 const Parameters& fixed) const {
    const Product& product = tiling.product;
    const auto values = [&](std::string_view name, std::uint64_t least, std::uint64_t most,
                            std::vector<std::uint64_t> defaults) {
      return sdk::fixed_or(sdk::find_integer(fixed, name, least, most), std::move(defaults));
    };
    const std::uint64_t work = std::uint64_t{product.tile_count} * groups_of(product);
    const auto stages =
        static_cast<unsigned>(values("stages", 2, max_few_rows_stages, {2}).front());
    // Most cards for desktops have no room for the rings of more.
    std::vector<std::uint64_t> usual_planes{8, 12, 16};
    if (figures_.info.max_shared_memory_size < 128 << 10) usual_planes = {4, 6, 8};
    std::vector<FewRowsShape> found;
    for (const unsigned slices : values("slices", 1, 8, {1, 2, 4, 8})) {
      const std::uint64_t chunks = divide_up(product.chunks, slices);
      if (usable_.at(slices) == 0 || (slices - 1) * chunks >= product.chunks) continue;
      // The fewest clusters that take no longer than all would, so that they end together.
      const std::uint64_t most = std::min<std::uint64_t>(usable_.at(slices) / slices, work);
      const std::uint64_t even = tiling.is_sorted ? most : divide_up(work, divide_up(work, most));
      const auto clusters = static_cast<unsigned>(values("clusters", 1, work, {even}).front());
      for (const unsigned planes : values("planes", 1, max_few_rows_planes, usual_planes)) {
        const bool is_long = divide_up(work, clusters) * chunks > 2 * std::uint64_t{planes};
        found.push_back({product.tile_lines, tiling.is_sorted, slices, planes, stages, clusters,
                         sdk::find_flag(fixed, "defer").value_or(is_long)});
      }
    }
    return found;
  }

  /// The constants were fitted on an H200.
  [[nodiscard]] double seconds(const Tiling& tiling, const FewRowsShape& shape,
                               const FewRowsLayout& layout) const {
    const Product& product = tiling.product;
    const FewRowsArguments& arguments = layout.arguments;
    const double groups = std::ceil(tiling.expected_tiles * groups_of(product) / shape.clusters);
    const double rounds = std::ceil(groups / arguments.round_groups);
    const double turns =
        rounds * std::ceil(groups * arguments.slice_chunks.value / rounds / shape.planes);
    const double per_turn =
        expansion_cycles(product) * (4 + 0.48 * shape.planes) * (product.tile_lines > 8 ? 1.5 : 1);
    const double lines = product.lines / tiling.expected_tiles;
    const double staging = lines * arguments.x_pitch / 12 * std::ceil(groups / groups_of(product));
    const double crowding =
        std::ceil(static_cast<double>(layout.launch.cubes) / usable_.at(shape.slices));
    const double busy =
        crowding * (turns * per_turn + staging + (rounds - 1) * 3000) / figures_.clock_rate;
    const double streaming =
        matrix_size(product) * tiling.expected_tiles / (0.8 * figures_.memory_bandwidth);
    // With room for two cubes, the next kernel can set itself up beside this one.
    const bool leaves_room =
        shape.planes <= 8 && 2 * (layout.launch.shared_memory_size + std::uint64_t{1024}) <=
                                 figures_.shared_memory_per_multiprocessor;
    // After the sort, two such cubes may also land on one multiprocessor, and leave another idle.
    const double clumping = leaves_room && tiling.is_sorted ? 1.35 : 1;
    const double microseconds = 1.3 + 0.3 * std::log2(shape.slices) + 0.12 * shape.planes +
                                0.08 * lines - (leaves_room ? 0.4 : 0);
    return 1e-6 * microseconds + tiling.sorting_seconds + overlapped(clumping * busy, streaming);
  }

  Device& device_;
  const DeviceFigures& figures_;
  /// For each size of cluster, the multiprocessors that clusters can fill.
  std::array<unsigned, hopper::max_cluster_size + 1> usable_{};
};

}  // namespace

std::shared_ptr<sdk::OperationKernel> few_rows_kernel(Device& device) {
  return std::make_shared<FewRowsKernel>(device);
}

}  // namespace cubedock::gpu::quantized

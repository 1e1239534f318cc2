#include "kernels/hopper/cache_policy.hpp"
#include "kernels/quantized/wgmma_arguments.hpp"
#include "matmul/hopper/tensor_maps.hpp"
#include "quantized/kernels.hpp"
#include "quantized/product.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <cmath>

CUBEDOCK_DECLARE_IMAGE(quantized_around_wgmma);
#define CUBEDOCK_DECLARE_TILE(lines) CUBEDOCK_DECLARE_IMAGE(quantized_wgmma_##lines);
CUBEDOCK_QUANTIZED_TILES(CUBEDOCK_DECLARE_TILE)
#undef CUBEDOCK_DECLARE_TILE

namespace cubedock::gpu::quantized {
namespace {

#define CUBEDOCK_LIST_TILE(lines) \
  std::pair<unsigned, Image>{lines, cubedock_image_quantized_wgmma_##lines},
constexpr std::array wgmma_images{CUBEDOCK_QUANTIZED_TILES(CUBEDOCK_LIST_TILE)};
#undef CUBEDOCK_LIST_TILE

/// Of shared memory, so that the kernels before and after can start beside the main one.
constexpr unsigned room_for_neighbours = 4096;

/// The launches, and where the shared memory and the scratch memory go.
struct WgmmaLayout {
  WgmmaLayout(const DeviceFigures& figures, const sdk::OperationProblem& problem, unsigned rows,
              bool splits)
      : tiling(product_of(problem), has_experts(problem), rows, has_experts(problem)) {
    const Product& product = tiling.product;
    const auto narrow = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
    arguments.columns = narrow(divide_up(product.n, job_rows));
    arguments.band_jobs = hopper::Divisor::of(band_tiles * arguments.columns);
    arguments.chunks = hopper::Divisor::of(product.chunks);
    const bool is_plain = product.format == plain_format;
    width = is_plain ? widest_tile : rows;
    const sdk::Operand x = problem.operand(CUBEDOCK_QUANTIZED_X);
    copies_x = !is_plain || !tiling.is_sorted || x.dtype == DType::F32 ||
               span_of(x) >= std::uint64_t{1} << 36;
    const std::uint64_t steps = std::uint64_t{product.chunks} * product.chunk_depth / step_depth;
    arguments.gather_parts = SmallDivisor::of(divide_up(steps << product.run_shift, gather_runs));
    arguments.gather_bands = SmallDivisor::of(rows / gather_lines);
    const std::uint32_t jobs = product.tile_count * arguments.columns;
    const std::uint32_t all = narrow(figures.info.multiprocessor_count);
    arguments.cubes = hopper::Divisor::of(splits ? all : std::min(all, jobs));
    arguments.least_share = splits ? 512 / product.chunk_depth : product.chunks;
    const bool is_read_once = tiling.expected_tiles < 1.5 * tiling.expected_matrices;
    arguments.weights_policy = is_read_once ? hopper::evict_first : hopper::evict_normally;
    divide_shared_memory(figures.info.max_shared_memory_size -
                         (hands_over_registers(width) ? 0 : room_for_neighbours));

    // With experts, the jobs are known only on the device.
    const Schedule known{jobs, arguments.cubes, product.chunks, arguments.least_share};
    shared_jobs = tiling.is_sorted && splits ? std::min(jobs, all - 1) : known.shared_jobs;
    arguments.panel_size = copies_x ? tiling.positions * panel_line_size : 0;
    const std::uint64_t panels = std::uint64_t{product.chunks} * product.chunk_depth / panel_depth;
    shares_offset = tiling.scratch_size + panels * arguments.panel_size;
    const std::uint64_t slots = shared_jobs != 0 ? all + shared_jobs : 0;
    scratch_size = shares_offset + slots * rows * job_rows * sizeof(float);
  }

  /// Both rings reach about as far ahead along k.
  void divide_shared_memory(std::uint64_t most) {
    const Product& product = tiling.product;
    const unsigned panel = product.tile_lines * panel_line_size,
                   chunk = job_groups * product.chunk_size;
    std::uint32_t &panels = arguments.panel_stages, &chunks = arguments.chunk_stages;
    panels = 3;
    chunks = 2;
    shared_memory_size = ring_barriers_size + staged_sums_size + panels * panel + chunks * chunk;
    const auto grow = [&](std::uint32_t& stages, unsigned size) {
      if (stages == max_ring_stages || shared_memory_size + size > most) return false;
      ++stages;
      shared_memory_size += size;
      return true;
    };
    const auto panels_lag = [&] {
      return panels * panel_depth <= (chunks - 1) * product.chunk_depth;
    };
    while ((!panels_lag() && grow(chunks, chunk)) || grow(panels, panel)) {
    }
  }

  [[nodiscard]] double seconds(const DeviceFigures& figures) const {
    const Product& product = tiling.product;
    const auto jobs =
        static_cast<std::uint32_t>(std::ceil(tiling.expected_tiles) * arguments.columns);
    const Schedule schedule{jobs, arguments.cubes, product.chunks, arguments.least_share};
    const bool shares = schedule.shared_jobs != 0;
    const auto rounds = static_cast<double>(divide_up(schedule.whole_jobs, arguments.cubes.value));
    const double lines = product.lines / tiling.expected_tiles;
    // Plain weights are bound by what the L2 cache delivers, and others by a warpgroup's own steps.
    const double per_panel = product.format == plain_format
                                 ? std::max(800 + 3.3 * lines, 9 * lines)
                                 : std::max(640 * expansion_cycles(product) / product.chunk_depth +
                                                5.3 * product.tile_lines,
                                            9.6 * product.tile_lines);
    const double panels = (rounds * product.chunks + (shares ? 1.1 * schedule.share : 0)) *
                          product.chunk_depth / panel_depth;
    const double busy = (panels * per_panel + (rounds + (shares ? 1.5 : 0)) * (1500 + 15 * lines)) /
                        figures.clock_rate;
    const double streaming =
        matrix_size(product) * tiling.expected_matrices / (0.85 * figures.memory_bandwidth);
    const double gathered =
        static_cast<double>(product.lines * (2 + size_of(product.x.dtype))) * product.k;
    const double added =
        (arguments.cubes.value + schedule.shared_jobs) * lines * job_rows * sizeof(float);
    return 2.5e-6 + tiling.sorting_seconds +
           (copies_x ? 1.5e-6 + gathered / figures.memory_bandwidth : 0) +
           overlapped(busy, streaming) + (shared_jobs != 0 ? 2e-6 : 0) +
           (shares ? 2 * added / figures.memory_bandwidth : 0);
  }

  Tiling tiling;
  WgmmaArguments arguments{};
  unsigned width = 0;  ///< That of the kernel.
  bool copies_x = true;
  unsigned shared_memory_size = 0;
  std::uint32_t shared_jobs = 0;  ///< At most.
  std::uint64_t shares_offset = 0, scratch_size = 0;
};

class WgmmaPlan final : public sdk::OperationPlan {
 public:
  WgmmaPlan(Device& device, const WgmmaLayout& layout)
      : layout_(layout),
        gather_(device.function(cubedock_image_quantized_around_wgmma, "gather")),
        add_shares_(device.function(cubedock_image_quantized_around_wgmma, "add_shares")) {
    const Product& product = layout.tiling.product;
    for (const auto& [lines, image] : wgmma_images) {
      if (lines == layout.width) multiply_ = device.function(image, "wgmma");
    }
    if (product.format != plain_format) return;
    const Array& weights = product.weights;
    const sdk::Matrix matrix{weights.outer_stride / 2, weights.inner_stride / 2, 1, 16};
    const hopper::Operand operand{
        .extent = job_rows,
        .tiled = hopper::describe(matrix, weights.dtype, product.matrices, product.n, product.k)};
    layout_.arguments.plain_weights =
        hopper::operand_map(device.context(), operand, {operand, job_rows}, Precision::Full);
  }

  void run(sdk::Stream& given, const sdk::OperationArguments& addresses) const override {
    auto& stream = static_cast<Stream&>(given);
    const Context& context = stream.device().context();
    const Context::Scope scope{context};
    WgmmaArguments arguments = layout_.arguments;
    const Product& product = arguments.product = layout_.tiling.start(stream, addresses);
    std::byte* scratch = pointer_to(addresses.scratch);
    if (layout_.copies_x) arguments.panels = scratch + layout_.tiling.scratch_size;
    arguments.shares = reinterpret_cast<float*>(scratch + layout_.shares_offset);
    if (product.format == plain_format) {
      context.driver.replace_tensor_map_address(&arguments.plain_weights, product.weights.data);
    }

    const std::uint64_t lines = product.tile_lines;
    const std::uint64_t parts = arguments.gather_parts.value;
    if (layout_.copies_x) {
      stream.launch(gather_,
                    {product.tile_count * (lines / gather_lines) * parts, 32 * gather_lines},
                    arguments);
    }
    stream.launch(multiply_,
                  {arguments.cubes.value, wgmma_units(layout_.width), layout_.shared_memory_size},
                  arguments);
    if (layout_.shared_jobs == 0) return;
    stream.launch(add_shares_,
                  {layout_.shared_jobs * (lines / share_lines), share_lines * job_rows / 4},
                  arguments);
  }

 private:
  WgmmaLayout layout_;
  FunctionHandle gather_, add_shares_, multiply_ = nullptr;
};

class WgmmaKernel final : public sdk::OperationKernel {
 public:
  explicit WgmmaKernel(Device& device) : device_(device) {}

  [[nodiscard]] sdk::OperationKernelInfo info() const override {
    return {"wgmma",
            "weights that are expanded in registers, times a gathered copy of x, on Hopper",
            {DType::F32, DType::F16, DType::BF16},
            {{"rows", "the rows of x in a tile: a multiple of 32 up to 160"},
             {"split", "whether the last round of tiles is shared along k among all cubes"}}};
  }

  [[nodiscard]] std::vector<sdk::OperationVariant> variants(
      const sdk::OperationProblem& problem, const Parameters& /*fixed*/) const override {
    const Product product = product_of(problem);
    if (product.format == plain_format && product.n > 1 && product.weights.inner_stride == 0) {
      sdk::refuse("the rows of the weights are broadcast");
    }
    std::vector<sdk::OperationVariant> found;
    for (const auto& [rows, image] : wgmma_images) {
      if (product.format != plain_format && !has_tile(rows, product.format, product.is_f16))
        continue;
      for (const bool splits : {false, true}) {
        const WgmmaLayout layout{device_.figures(), problem, rows, splits};
        if (splits && layout.shared_jobs == 0) continue;
        found.push_back({{{"rows", std::to_string(rows)}, {"split", splits ? "true" : "false"}},
                         layout.seconds(device_.figures()),
                         layout.scratch_size});
      }
    }
    return found;
  }

  [[nodiscard]] std::unique_ptr<sdk::OperationPlan> create_plan(
      const sdk::OperationProblem& problem, const Parameters& params) override {
    const auto rows = static_cast<unsigned>(sdk::find_integer(params, "rows").value());
    const bool splits = sdk::find_flag(params, "split").value();
    return std::make_unique<WgmmaPlan>(device_,
                                       WgmmaLayout{device_.figures(), problem, rows, splits});
  }

 private:
  Device& device_;
};

}  // namespace

std::shared_ptr<sdk::OperationKernel> wgmma_kernel(Device& device) {
  return std::make_shared<WgmmaKernel>(device);
}

}  // namespace cubedock::gpu::quantized

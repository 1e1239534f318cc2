// The host's side of kernels/streamed.comp.
#include "matmul/kernel.hpp"
#include "matmul/kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t plane_size = 32, fragment_m = 16, fragment_n = 8, fragment_k = 16;
/// The least that a plane takes of each line in a step.
constexpr std::uint32_t run_length = 64;

// Fitted to linear layers on an H100 and an H200, for cubes that stage A and for those that do not.
constexpr Pace staged_pace{0, 1220, 0.64, 0};
constexpr Pace direct_pace{0, 525, 2.2, 0.18};
constexpr double bytes_multiplied_per_cycle = 1650;
constexpr double traffic_per_byte_of_b = 3.1;  ///< Beside a staged A.
constexpr double cycles_per_strip = 336;

/// Each is m, n, k and planes. Those with a step of 256 or more share out only K among the planes.
constexpr std::array<std::array<std::uint32_t, 4>, 24> tiles{
    {{16, 8, 512, 4},   {16, 8, 1024, 8},  {16, 16, 512, 8},  {16, 16, 1024, 8}, {16, 32, 512, 8},
     {32, 24, 512, 8},  {32, 32, 256, 4},  {32, 48, 512, 8},  {48, 32, 256, 4},  {48, 48, 256, 4},
     {64, 32, 256, 4},  {64, 32, 512, 8},  {32, 128, 64, 4},  {64, 128, 128, 8}, {64, 128, 64, 4},
     {64, 192, 64, 4},  {80, 128, 128, 8}, {80, 128, 64, 4},  {80, 192, 64, 4},  {96, 128, 64, 4},
     {112, 128, 64, 4}, {96, 256, 64, 8},  {112, 256, 64, 8}, {128, 256, 64, 8}}};

/// Runs kernels/fragment_order.comp.
bool has_expected_order(Heap& heap, Pipelines& pipelines, CommandSink& stream) {
  constexpr std::uint64_t size = plane_size * sizeof(std::uint32_t);
  PlainMemory answers{heap, sdk::MemoryKind::Host, size};
  const VkDeviceAddress address = answers.address();
  stream.run({pipelines.get("fragment_order", {}, plane_size), 1},
             std::as_bytes(std::span{&address, 1}), std::array{Access{address, size, true}});
  stream.create_fence()->wait();
  const std::span words{static_cast<const std::uint32_t*>(answers.host_pointer()), plane_size};
  return std::ranges::count(words, 1) == plane_size;
}

class Streamed final : public Kernel {
 public:
  Streamed(const Adapter& adapter, Pipelines& pipelines)
      : Kernel(adapter, pipelines,
               {"streamed",
                "KHR cooperative matrices, with B streamed straight into them",
                {DType::F16}},
               {"planes"}) {}

 private:
  [[nodiscard]] std::vector<Tiling> proposals(const Problem& problem) const override {
    std::vector<Tiling> tilings;
    for (const auto& [m, n, k, planes] : tiles) {
      // A tile that is as narrow as these reads A once for every few columns.
      const bool is_too_small = n < 64 && problem.m > 10 * std::uint64_t{m};
      if (m < problem.m + fragment_m && !is_too_small) tilings.push_back({m, n, k, 1, planes});
    }
    return tilings;
  }

  Cube design(const Problem& problem, Tiling& tiling) const override {
    check_lines(left_lines(problem), tiling.m, tiling.k);
    check_lines(right_lines(problem), tiling.n, tiling.k);
    require_multiple("K", problem.k, chunk_length(problem.input));
    if (!std::has_single_bit(tiling.k) || !std::has_single_bit(tiling.planes)) {
      sdk::refuse("tile_k and planes must be powers of two");
    }
    require_multiple("tile_k", tiling.k, run_length);
    require_at_most("planes", tiling.planes, adapter_.max_planes_per_cube);
    const std::uint32_t planes_k = std::min(tiling.planes, tiling.k / run_length);
    const std::uint32_t planes_n = tiling.planes / planes_k;
    require_multiple("tile_m", tiling.m, fragment_m);
    require_multiple("tile_n", tiling.n, std::uint64_t{planes_n} * fragment_n);

    // What a unit holds, in words: its sums, two steps of its lines, and its part of a stage.
    const std::uint32_t units = tiling.planes * plane_size, columns = tiling.n / planes_n;
    const bool stages_left = planes_n > 1;
    const std::uint64_t staged = stages_left ? std::uint64_t{tiling.m} * tiling.k * 2 : 0;
    const std::uint64_t lines = columns + (stages_left ? 0 : tiling.m);
    const std::uint64_t words =
        (std::uint64_t{tiling.m} * columns + lines * tiling.k / planes_k) / plane_size +
        staged / 4 / units;
    require_at_most("the number of words in a unit's registers", words, 320);

    const std::uint32_t stages = stages_left ? tiling.m * (tiling.k / 4 + 1) : 0;
    const std::uint32_t chunks = std::max(stages, planes_k * fragment_m * (tiling.n / 4 + 2));
    return {
        .shader = "streamed",
        .constants = {.units = units,
                      .partition_m = tiling.m / fragment_m,
                      .partition_n = columns / fragment_n,
                      .planes_k = planes_k,
                      .fragment_m = fragment_m,
                      .fragment_n = fragment_n,
                      .fragment_k = fragment_k,
                      .shared_length = chunks},
        .plane_size = plane_size,
        .demand = {
            .shared_bytes = std::uint64_t{chunks} * chunk_size,
            .registers = 32 + static_cast<double>(words),
            .arithmetic_cycles = 2.0 * tiling.m * tiling.n * tiling.k / bytes_multiplied_per_cycle,
            .shared_traffic = stages_left ? traffic_per_byte_of_b * 2 * tiling.n * tiling.k : 0,
            .finishing_cycles = 20 + cycles_per_strip * tiling.m / fragment_m,
            .pace = stages_left ? staged_pace : direct_pace}};
  }

  static void check_lines(const Lines& lines, std::uint32_t width, std::uint32_t depth) {
    if (lines.form.k_major == 0 || lines.form.aligned == 0) {
      sdk::refuse("A and B must have contiguous lines along K that start on 16 bytes");
    }
    require_at_most("the span of a tile of A or B", lines.span(width, depth), INT32_MAX);
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_streamed(Heap& heap, Pipelines& pipelines,
                                                   CommandSink& stream) {
  const Adapter& adapter = heap.context().adapter();
  const bool has_shape = std::ranges::any_of(adapter.plane_matrices, [](const MatrixShape& shape) {
    return shape.input == DType::F16 && shape.units == plane_size && shape.m == fragment_m &&
           shape.n == fragment_n && shape.k == fragment_k;
  });
  if (!has_shape || !has_expected_order(heap, pipelines, stream)) return nullptr;
  return std::make_shared<Streamed>(adapter, pipelines);
}

}  // namespace cubedock::vulkan

// The host's side of kernels/streamed.comp and kernels/streamed_narrow.comp.
#include "matmul/streamed.hpp"

#include "matmul/kernel.hpp"
#include "matmul/kernels.hpp"

#include <algorithm>
#include <array>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t plane_size = 32, fragment_m = 16, fragment_n = 8, fragment_k = 16;
/// The least that a plane takes of each line in a step.
constexpr std::uint32_t run_length = 64;
/// The 48 KiB of shared memory that NVIDIA's driver gives a cube.
constexpr std::uint32_t room_in_chunks = 3072;

// The rough estimate's figures, for cubes that stage A and for narrow ones.
constexpr Pace staged_pace{1000, 1100, 0.3, 0.75};
constexpr Pace narrow_pace{0, 525, 2.2, 0.18};
constexpr double operations_per_cycle = 2150;
constexpr double cycles_per_fragment_row = 200;

/// Each is m, n, k and planes. In the narrow ones, which come first, k has a run for every plane.
constexpr auto tiles = std::to_array<std::array<std::uint32_t, 4>>(
    {{16, 8, 512, 4},   {16, 8, 1024, 8},   {16, 16, 256, 4},  {16, 16, 512, 8},
     {16, 16, 1024, 8}, {16, 16, 2048, 16}, {16, 24, 1024, 8}, {16, 32, 256, 4},
     {16, 32, 512, 8},  {32, 32, 256, 4},   {32, 32, 512, 8},  {32, 40, 512, 8},
     {32, 48, 512, 8},  {32, 64, 256, 4},   {48, 32, 256, 4},  {48, 32, 512, 8},
     {64, 32, 256, 4},  {80, 64, 256, 8},   {48, 80, 256, 8},  {32, 96, 256, 8},
     {48, 96, 256, 8},  {48, 112, 256, 8},  {48, 64, 128, 4},  {64, 64, 128, 4},
     {64, 128, 128, 8}, {80, 128, 128, 8},  {96, 128, 128, 8}, {48, 160, 128, 8},
     {64, 160, 128, 8}, {80, 160, 128, 8},  {96, 160, 128, 8}, {64, 192, 128, 8},
     {64, 128, 64, 4},  {80, 128, 64, 4},   {128, 128, 64, 4}, {96, 160, 64, 4},
     {64, 192, 64, 4},  {96, 192, 64, 8},   {144, 192, 64, 8}, {80, 256, 64, 8},
     {96, 256, 64, 8},  {112, 256, 64, 8},  {128, 256, 64, 8}, {144, 256, 64, 8},
     {64, 320, 64, 8},  {80, 320, 64, 8},   {96, 320, 64, 8},  {112, 320, 64, 8},
     {64, 384, 64, 8},  {80, 384, 64, 8}});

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

void check_lines(const Lines& lines, std::uint32_t width, std::uint32_t depth) {
  if (lines.form.k_major == 0 || lines.form.aligned == 0) {
    sdk::refuse("A and B must have contiguous lines along K that start on 16 bytes");
  }
  require_at_most("the span of a tile of A or B", lines.span(width, depth), INT32_MAX);
}

/// How a cube's sums get to D: in strips of so many rows of fragments.
struct Store {
  bool is_direct = false;
  std::uint32_t strip_fragments = 1;
  std::uint32_t chunks = 0;  ///< Of shared memory.
};

Store store_through_shared_memory(const Tiling& tiling, std::uint32_t planes_k) {
  const std::uint32_t rows = tiling.m / fragment_m;
  const std::uint32_t row_chunks = planes_k * fragment_m * (tiling.n / 4 + 2);
  // Planes that share out only N leave the shared memory to other cubes.
  std::uint32_t count = planes_k == 1 ? 1 : std::clamp(room_in_chunks / row_chunks, 1U, rows);
  while (rows % count != 0) --count;
  return {false, count, count * row_chunks};
}

/// kernels/streamed_store.glsl writes whole chunks, in two strips at most. It has a copy of the
/// epilogue for each sum, which pays only for a short one.
Store choose_store(const Problem& problem, const Tiling& tiling, std::uint32_t planes_k) {
  const std::uint32_t rows = tiling.m / fragment_m;
  const std::uint32_t row_chunks = (planes_k - 1) * fragment_m * tiling.n / 4;
  const std::uint32_t count = planes_k == 1 ? rows : std::min(room_in_chunks / row_chunks, rows);
  const bool is_short = !problem.c.present() && (problem.activation == Activation::None ||
                                                 problem.activation == Activation::Relu);
  const bool has_whole_chunks =
      has_aligned_rows(problem.d, problem.output) && problem.n % fragment_n == 0;
  if (is_short && has_whole_chunks && 2 * count >= rows) return {true, count, count * row_chunks};
  return store_through_shared_memory(tiling, planes_k);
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
    require_at_most("planes", tiling.planes, adapter_.max_planes_per_cube);
    return design_streamed(problem, tiling);
  }
};

}  // namespace

Cube design_streamed(const Problem& problem, Tiling& tiling) {
  check_lines(left_lines(problem), tiling.m, tiling.k);
  check_lines(right_lines(problem), tiling.n, tiling.k);
  require_multiple("K", problem.k, chunk_length(problem.input));
  require_multiple("tile_k", tiling.k, run_length);
  const std::uint32_t planes_k = std::min(tiling.planes, tiling.k / run_length);
  require_multiple("planes", tiling.planes, planes_k);
  require_multiple("tile_k", tiling.k, std::uint64_t{planes_k} * run_length);
  const std::uint32_t planes_n = tiling.planes / planes_k;
  require_multiple("tile_m", tiling.m, fragment_m);
  require_multiple("tile_n", tiling.n, std::uint64_t{planes_n} * fragment_n);
  const bool is_narrow = planes_n == 1;
  // The last turn of the staged loop fetches a whole step that nobody needs.
  if (!is_narrow) require_at_most("tile_k", tiling.k, problem.k);

  // What a unit holds, in words: its sums, two steps of its lines, and its part of a stage.
  const std::uint32_t units = tiling.planes * plane_size, columns = tiling.n / planes_n;
  const std::uint32_t stage = is_narrow ? 0 : tiling.m * tiling.k / chunk_length(problem.input);
  const std::uint64_t lines = columns + (is_narrow ? tiling.m : 0);
  const std::uint64_t sums = std::uint64_t{tiling.m} * columns / plane_size;
  const std::uint64_t words = sums + lines * tiling.k / planes_k / plane_size + 4 * stage / units;
  require_at_most("the number of words in a unit's registers", words, 320);

  tiling.stages = 2 * stage <= room_in_chunks ? 2 : 1;
  const std::uint32_t rows = tiling.m / fragment_m;
  const Store store = is_narrow ? store_through_shared_memory(tiling, planes_k)
                                : choose_store(problem, tiling, planes_k);
  const std::uint32_t chunks = std::max(tiling.stages * stage, store.chunks);
  // Loads in a fixed order take more registers, and gain only where no other cube fills the gaps.
  const bool is_pipelined = !is_narrow && tiling.stages == 2 && tiling.planes >= 8 && sums < 128;
  const double traffic = (planes_n + 2.0) * stage * chunk_size + 4.0 * tiling.n * tiling.k;
  return {
      .shader = is_narrow ? "streamed_narrow" : "streamed",
      .constants = {.units = units,
                    .partition_m = rows,
                    .partition_n = columns / fragment_n,
                    .planes_k = planes_k,
                    .fragment_m = fragment_m,
                    .fragment_n = fragment_n,
                    .fragment_k = fragment_k,
                    .shared_length = chunks,
                    .is_pipelined = is_pipelined,
                    .strip_fragments = store.strip_fragments,
                    .stores_directly = store.is_direct},
      .plane_size = plane_size,
      .demand = {.shared_bytes = std::uint64_t{chunks} * chunk_size,
                 .registers = 32 + static_cast<double>(words),
                 .arithmetic_cycles = 2.0 * tiling.m * tiling.n * tiling.k / operations_per_cycle,
                 .shared_traffic = is_narrow ? 0 : traffic,
                 .finishing_cycles = 20 + cycles_per_fragment_row * rows,
                 .pace = is_narrow ? narrow_pace : staged_pace,
                 .is_corrected = true}};
}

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

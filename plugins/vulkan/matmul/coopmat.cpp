// The host's side of kernels/coopmat.comp.
#include "matmul/kernel.hpp"
#include "matmul/kernels.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t max_sums_per_unit = 256;

/// For each type the largest shape whose rows and columns are whole chunks.
std::vector<MatrixShape> usable_shapes(const Adapter& adapter) {
  std::vector<MatrixShape> shapes = adapter.plane_matrices;
  std::erase_if(shapes, [](const MatrixShape& shape) {
    return (shape.m | shape.n | shape.k) % chunk_length(shape.input) != 0 ||
           std::max(shape.m, shape.n) > 16;
  });
  std::ranges::stable_sort(shapes, std::greater{}, [](auto& s) { return s.m * s.n * s.k; });
  return shapes;
}

/// A tile's share for one plane, in fragments.
struct Partition {
  std::uint32_t m, n, k;
  std::uint32_t planes_k = 1;
};

/// Halves the partition once for each doubling of the planes: its longer side while it is large,
/// and K once it is small, since a smaller one would load more fragments for each multiply.
Partition share_out(const Tiling& tiling, const MatrixShape& shape) {
  Partition part{tiling.m / shape.m, tiling.n / shape.n, tiling.k / shape.k};
  for (std::uint32_t planes = tiling.planes; planes > 1; planes /= 2) {
    const bool rows_first = part.m * shape.m >= part.n * shape.n;
    std::uint32_t& longer = rows_first ? part.m : part.n;
    std::uint32_t& shorter = rows_first ? part.n : part.m;
    std::uint32_t& side = longer % 2 == 0 ? longer : shorter;
    const bool cuts_k = part.k % 2 == 0 && (part.m * part.n <= 4 || side % 2 != 0);
    if (planes % 2 != 0 || (!cuts_k && side % 2 != 0)) {
      sdk::refuse("the tile's fragments cannot be halved among " + std::to_string(tiling.planes) +
                  " planes");
    }
    (cuts_k ? part.k : side) /= 2;
    if (cuts_k) part.planes_k *= 2;
  }
  return part;
}

/// Four planes where the tile has that many parts, and more to keep 128 sums to a unit. A processor
/// takes as many as it can, since its compiler's time grows with each plane's share.
std::uint32_t default_planes(const Tiling& tiling, const MatrixShape& shape, bool is_software) {
  const std::uint64_t area = std::uint64_t{tiling.m} * tiling.n;
  const std::uint64_t fragments = area * tiling.k / (std::uint64_t{shape.m} * shape.n * shape.k);
  const std::uint64_t needed = std::bit_ceil(divide_up(area, std::uint64_t{128} * shape.units));
  const std::uint64_t possible = std::uint64_t{1} << std::countr_zero(fragments);
  const std::uint64_t usual = is_software ? std::min<std::uint64_t>(possible / 2, 32) : 4;
  return static_cast<std::uint32_t>(std::min(std::max(needed, usual), possible));
}

/// In chunks: the stages, or the strip of sums that later takes their place.
std::uint64_t shared_length(const Problem& problem, const Tiling& tiling, const Partition& part) {
  const std::uint64_t depth = std::uint64_t{tiling.stages} * tiling.k;
  const std::uint64_t chunk = chunk_length(problem.input);
  const auto staged = [&](const Lines& lines, std::uint64_t width) {
    return lines.form.k_major != 0 ? width * (depth / chunk + 1) : depth * (width / chunk + 1);
  };
  const std::uint64_t strip =
      std::uint64_t{part.planes_k} * (tiling.m / part.m) * (tiling.n / 4 + 2);
  return std::max(staged(left_lines(problem), tiling.m) + staged(right_lines(problem), tiling.n),
                  strip);
}

class Coopmat final : public Kernel {
 public:
  Coopmat(const Adapter& adapter, Pipelines& pipelines, std::vector<MatrixShape> shapes)
      : Kernel(
            adapter, pipelines,
            {"coopmat", "KHR cooperative matrices, with prefetched loads staged in shared memory",
             matrix_dtypes(shapes)},
            {"stages", "planes", "partition_buffering", "repack"}),
        shapes_(std::move(shapes)) {}

 private:
  [[nodiscard]] std::vector<Tiling> proposals(const Problem& problem) const override {
    if (is_software()) return {{16, 32, 16}};
    // Depths are for 16-bit elements. A smaller tile goes deeper, to keep enough loads in flight.
    std::vector<Tiling> tilings{{16, 16, 16},  {16, 16, 64},  {16, 16, 512}, {16, 32, 256},
                                {16, 64, 128}, {32, 32, 64},  {32, 32, 256}, {32, 64, 128},
                                {64, 32, 128}, {32, 128, 64}, {64, 64, 64},  {64, 64, 128},
                                {64, 128, 64}, {128, 64, 64}, {128, 128, 64}};
    for (Tiling& tiling : tilings) tiling.k = tiling.k * 2 / element_size(problem.input);
    return tilings;
  }

  Cube design(const Problem& problem, Tiling& tiling) const override {
    const MatrixShape& shape = *std::ranges::find(shapes_, problem.input, &MatrixShape::input);
    require_multiple("tile_m", tiling.m, shape.m);
    require_multiple("tile_n", tiling.n, shape.n);
    require_multiple("tile_k", tiling.k, shape.k);
    require_at_most("stages", tiling.stages, 2);
    if (tiling.planes == 0) tiling.planes = default_planes(tiling, shape, is_software());
    require_at_most("planes", tiling.planes, adapter_.max_planes_per_cube);
    const Partition part = share_out(tiling, shape);
    const std::uint32_t sums = part.m * shape.m * part.n * shape.n / shape.units;
    require_at_most("the number of sums in a unit's registers", sums, max_sums_per_unit);

    // Smaller partitions leave room for enough cubes to hide each other's waits, and the loads of
    // unaligned operands need the registers. A processor takes it where it can, so as to test it.
    const bool is_pipelined = tiling.double_buffering != 0 && part.k % 2 == 0 &&
                              has_aligned_operands(problem) && (sums >= 128 || is_software());
    const std::uint32_t units = tiling.planes * shape.units;
    const std::uint64_t chunks = shared_length(problem, tiling, part);
    const double size = element_size(problem.input);
    const double staged = size * (tiling.m + tiling.n) * tiling.k;
    const double fragments = size * (part.m * shape.m + part.n * shape.n) * shape.k;
    return {
        .shader = shader_name("coopmat", problem.input),
        .constants = {.units = units,
                      .partition_m = part.m,
                      .partition_n = part.n,
                      .planes_k = part.planes_k,
                      .fragment_m = shape.m,
                      .fragment_n = shape.n,
                      .fragment_k = shape.k,
                      .shared_length = static_cast<std::uint32_t>(chunks),
                      .is_pipelined = is_pipelined},
        .plane_size = shape.units,
        .demand = {.shared_bytes = chunks * chunk_size,
                   .registers = 32 + sums + 0.3125 * staged / units + fragments / 4 / shape.units,
                   .arithmetic_cycles =
                       size * tiling.m * tiling.n * tiling.k / (is_pipelined ? 2560 : 1950),
                   .shared_traffic = 2 * staged + fragments * part.k * tiling.planes}};
  }

  std::vector<MatrixShape> shapes_;
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_coopmat(const Adapter& adapter, Pipelines& pipelines) {
  std::vector<MatrixShape> shapes = usable_shapes(adapter);
  if (shapes.empty()) return nullptr;
  return std::make_shared<Coopmat>(adapter, pipelines, std::move(shapes));
}

}  // namespace cubedock::vulkan

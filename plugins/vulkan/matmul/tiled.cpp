// The host's side of kernels/tiled.comp.
#include "matmul/kernel.hpp"
#include "matmul/kernels.hpp"

#include <algorithm>
#include <numeric>

namespace cubedock::vulkan {
namespace {

class Tiled final : public Kernel {
 public:
  Tiled(const Adapter& adapter, Pipelines& pipelines)
      : Kernel(adapter, pipelines,
               {"tiled", "Register tiles on plain units, for any device and any strides",
                plain_dtypes(adapter)},
               {"stages", "partition_buffering"}) {}

 private:
  [[nodiscard]] std::vector<Tiling> proposals(const Problem& problem) const override {
    const std::uint32_t k = problem.input == DType::F64 ? 8 : 16;
    if (is_software()) return {{32, 32, std::max(8U, chunk_length(problem.input))}};
    std::vector<Tiling> tilings{{32, 32, 2 * k}, {64, 64, k, 2}, {128, 64, k, 2}, {128, 128, k}};
    if (problem.input != DType::F64) tilings.push_back({128, 256, k});
    return tilings;
  }

  Cube design(const Problem& problem, Tiling& tiling) const override {
    const std::uint32_t side = std::max(4U, chunk_length(problem.input));
    require_multiple("tile_m", tiling.m, side);
    require_multiple("tile_n", tiling.n, side);
    require_at_most("stages", tiling.stages, 2);

    // A unit takes up to 8 x 8 sums, as long as that leaves the cube 128 units.
    const std::uint32_t blocks = tiling.m / 4 * (tiling.n / 4);
    const std::uint32_t partition_n = blocks >= 256 && tiling.n % 8 == 0 ? 2 : 1;
    const std::uint32_t partition_m = blocks >= 512 && tiling.m % 8 == 0 ? 2 : 1;
    const std::uint32_t units = blocks / (partition_m * partition_n);
    // The depth that the shader unrolls.
    const std::uint32_t fragment_k = is_software() ? 2 : std::gcd(tiling.k, 16U);
    const std::uint32_t quads = tiling.stages * tiling.k * ((tiling.m + tiling.n) / 4 + 1);

    const DType sum = sum_type(problem.input);
    const double words = element_size(sum) / 4.0;
    const double lanes = sum == DType::F32 ? 128 : 64;
    const double fragments = partition_m + partition_n;
    return {.shader = shader_name("tiled", sum),
            .constants = {.units = units,
                          .partition_m = partition_m,
                          .partition_n = partition_n,
                          .fragment_k = fragment_k,
                          .shared_length = quads},
            .demand = {.shared_bytes = std::uint64_t{quads} * 4 * size_of(sum),
                       .registers = 48 + words * (16 * partition_m * partition_n + 4 * fragments),
                       .arithmetic_cycles = 1.35 * tiling.m * tiling.n * tiling.k / lanes,
                       .shared_traffic = 8 * words * fragments * units * tiling.k}};
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_tiled(const Adapter& adapter, Pipelines& pipelines) {
  return std::make_shared<Tiled>(adapter, pipelines);
}

}  // namespace cubedock::vulkan

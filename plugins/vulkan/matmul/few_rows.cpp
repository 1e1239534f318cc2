// The host's side of kernels/few_rows.comp.
#include "matmul/kernel.hpp"
#include "matmul/kernels.hpp"

#include <algorithm>
#include <bit>
#include <string>

namespace cubedock::vulkan {
namespace {

constexpr std::uint64_t max_rows = 16;

class FewRows final : public Kernel {
 public:
  FewRows(const Adapter& adapter, Pipelines& pipelines)
      : Kernel(adapter, pipelines,
               {"few_rows", "Streams the larger operand once, for up to 16 rows or columns",
                plain_dtypes(adapter)},
               {}) {}

 private:
  [[nodiscard]] bool transposes(const Problem& problem) const override {
    return problem.n < problem.m;
  }

  [[nodiscard]] std::vector<Tiling> proposals(const Problem& problem) const override {
    const std::uint32_t chunk = chunk_length(problem.input);
    const std::uint64_t tallest = is_software() ? 1 : std::min(8U, 64 / chunk);
    const auto m = static_cast<std::uint32_t>(std::bit_ceil(std::min(problem.m, tallest)));
    if (right_lines(problem).form.k_major == 0) {
      if (is_software()) return {{m, 2 * chunk, 8 * chunk}};
      return {{m, 4 * chunk, 32 * chunk}, {m, 8 * chunk, 16 * chunk}, {m, 32 * chunk, 4 * chunk}};
    }
    if (is_software()) return {{m, 2, 16 * chunk}};
    return {{m, 2, 128 * chunk}, {m, 4, 128 * chunk}, {m, 8, 128 * chunk}, {m, 32, 32 * chunk}};
  }

  Cube design(const Problem& problem, Tiling& tiling) const override {
    require_at_most("the smaller of M and N", problem.m, max_rows);
    require_at_most("tile_m", tiling.m, 8);
    const std::uint32_t chunk = chunk_length(problem.input);
    if (!std::has_single_bit(tiling.k)) {
      sdk::refuse("tile_k must be a power of two, not " + std::to_string(tiling.k));
    }
    const bool k_major = right_lines(problem).form.k_major != 0;
    const std::uint32_t columns = k_major ? std::min(tiling.n, 8U) : chunk;
    require_multiple("tile_n", tiling.n, columns);

    const DType sum = sum_type(problem.input);
    const std::uint32_t units_k = tiling.k / chunk;
    const std::uint64_t partials = std::uint64_t{units_k} * (tiling.m * tiling.n + 1);
    const double words = element_size(sum) / 4.0;
    // Each element of B is converted once, and multiplied by every row.
    const double operations = (1.0 + tiling.m * (1.0 + 1.0 / columns)) * tiling.n * tiling.k;
    return {.shader = shader_name("few_rows", sum),
            .constants = {.units = units_k * (tiling.n / columns),
                          .partition_n = columns,
                          .shared_length = static_cast<std::uint32_t>(partials)},
            .left_follows_k = true,
            .demand = {.shared_bytes = partials * size_of(sum),
                       .registers = 32 + 4 * (columns + tiling.m) + words * tiling.m * columns,
                       .arithmetic_cycles = operations / (sum == DType::F32 ? 64 : 32),
                       .finishing_cycles = 60 + words * static_cast<double>(partials) / 5}};
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_few_rows(const Adapter& adapter, Pipelines& pipelines) {
  return std::make_shared<FewRows>(adapter, pipelines);
}

}  // namespace cubedock::vulkan

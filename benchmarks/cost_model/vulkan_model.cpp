// cubedock-vulkan-model: the vulkan plugin's side of a fit, which covers the kernel `streamed`.
#include "bench/shape_list.hpp"
#include "bench/workload.hpp"
#include "matmul/cost.hpp"
#include "matmul/fitted/correction.hpp"
#include "matmul/parameters.hpp"
#include "matmul/streamed.hpp"
#include "model.hpp"

#include <cubedock/cubedock.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <sstream>

namespace cubedock::tool {

/// Mostly what the model likes best, and the rest at random from what it does not rule out.
void propose(std::span<const VariantRow> shapes, std::size_t count) {
  const Runtime runtime;
  const Device device = runtime.device("vulkan");
  const std::string machine = fmt::format("{} {}", device.info().multiprocessor_count,
                                          device.info().max_shared_memory_size);
  std::mt19937_64 random{count};
  for (const VariantRow& shape : shapes) {
    const auto [a, b, d] = layouts_of(shape.problem);
    auto variants = explain_matmul(device, d, a, b, options_for(shape.problem)).candidates;
    std::erase_if(variants, [limit = 2 * variants.front().seconds](const MatmulVariant& variant) {
      return variant.kernel != "streamed" || variant.seconds > limit;
    });
    if (variants.size() > count) {
      std::ranges::shuffle(std::span{variants}.subspan(count * 2 / 3), random);
      variants.resize(count);
    }
    for (const MatmulVariant& variant : variants) {
      fmt::print("{}\n", format_cells({shape.problem, variant.kernel, variant.params, machine}));
    }
  }
}

Sample sample_of(const VariantRow& row) {
  DeviceInfo device{.kind = DeviceKind::Discrete};
  std::istringstream{row.machine} >> device.multiprocessor_count >> device.max_shared_memory_size;
  vulkan::Tiling tiling = vulkan::overridden({}, row.params);
  const vulkan::Passes passes{device, plugins_view_of(row.problem), tiling};
  const vulkan::Cube cube = design_streamed(passes.product, tiling);
  return {"streamed", rough_seconds(device, passes, tiling, cube),
          features_of(device, passes, tiling, cube)};
}

}  // namespace cubedock::tool

#include "attention/kernel.hpp"
#include "attention/plan.hpp"
#include "kernels/attention/mma_shapes.hpp"

#include <algorithm>
#include <cmath>

CUBEDOCK_DECLARE_IMAGE(attention_mma);

namespace cubedock::gpu::attention {
namespace {

#define CUBEDOCK_ITEM(...) MmaShape{__VA_ARGS__},
constexpr std::array mma_shapes{CUBEDOCK_ATTENTION_MMA_SHAPES(CUBEDOCK_ITEM)};
#undef CUBEDOCK_ITEM

MmaShape mma_shape_of(const Problem& problem, const Tiling& tiling) {
  return {padded_size(mma_shapes, problem), static_cast<int>(tiling.keys),
          static_cast<int>(tiling.rows)};
}

unsigned shared_size_of(const MmaShape& shape, unsigned stages) {
  return MmaShape::header_size + stages * shape.stage_size();
}

class MmaPlan final : public Plan {
 public:
  MmaPlan(Device& device, const Problem& problem, const Layout& layout)
      : Plan(device, problem, layout) {
    const Tiling& tiling = layout.tiling;
    const MmaShape shape = mma_shape_of(problem, tiling);
    function_ = device.function(cubedock_image_attention_mma,
                                function_name("mma", problem, shape.size, shape.rows));
    shape_ = {.cubes = layout.call.schedule.jobs,
              .units = static_cast<unsigned>(shape.units()),
              .shared_memory_size = shared_size_of(shape, tiling.stages),
              .cluster_size = tiling.cluster};
    arguments_.cluster_size = SmallDivisor::of(tiling.cluster);
    arguments_.team = merging_team(tiling.cluster * shape.key_planes());
    arguments_.slices =
        SmallDivisor::of(divide_up(layout.call.value_size, merged_columns(arguments_.team)));
  }

  void run(sdk::Stream& stream, const sdk::OperationArguments& given) const override {
    MmaArguments call = arguments_;
    static_cast<Arguments&>(call) = bind(given);
    launch(static_cast<Stream&>(stream), given, call, {function_, shape_, &call});
  }

 private:
  FunctionHandle function_;
  Launch shape_;
  MmaArguments arguments_;
};

class MmaKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  [[nodiscard]] sdk::OperationKernelInfo info() const override {
    return describe("mma", "Tensor cores (mma.sync) fed by cp.async",
                    "A cube's queries times heads: 16 (32 for heads over 128) or 128",
                    "Keys in a step: 64, or 32 for heads over 128",
                    "Cubes that merge their parts in shared memory: 1, 2, 4 or 8");
  }

 private:
  [[nodiscard]] std::vector<Tiling> tilings(const Problem& problem) const override {
    const DeviceFigures& figures = device_.figures();
    std::vector<Tiling> found;
    for (const MmaShape& shape : mma_shapes) {
      if (shape.size != padded_size(mma_shapes, problem)) continue;
      const bool has_clusters = shape.key_planes() > 1 && figures.code_architecture >= 90;
      for (unsigned stages = 2; stages <= MmaShape::max_stages; ++stages) {
        if (shared_size_of(shape, stages) > figures.info.max_shared_memory_size) break;
        for (unsigned cluster = 1; cluster <= (has_clusters ? figures.max_cluster_size : 1);
             cluster *= 2) {
          found.push_back({static_cast<unsigned>(shape.rows), static_cast<unsigned>(shape.keys), 1,
                           cluster, stages});
        }
      }
    }
    return found;
  }

  /// Blocks that many tiles read are worth decoding once.
  [[nodiscard]] Conversions conversions(const Problem& problem,
                                        const Tiling& tiling) const override {
    const std::uint64_t rows = std::uint64_t{problem.call.group.value} * problem.call.queries;
    return {.cache = problem.is_quantized() && rows > 4 * tiling.rows};
  }

  [[nodiscard]] double microseconds(const Problem& problem, const Layout& layout) const override {
    const DeviceFigures& figures = device_.figures();
    const Tiling& tiling = layout.tiling;
    const MmaShape shape = mma_shape_of(problem, tiling);
    const Steps steps = steps_of(layout);
    const double size = shape.size / 128.0;
    const bool decodes = layout.call.k.dtype == DType::U8;
    const double step =
        (0.35 + 0.48 * size * shape.keys / 64) * (shape.key_planes() == 1 ? 2.5 : 1) +
        (decodes ? 1.2 : 0);
    // Large clusters leave some multiprocessors out.
    const double room =
        static_cast<double>(figures.info.multiprocessor_count) * (tiling.cluster > 2 ? 0.91 : 1);
    const double cubes = std::ceil(layout.call.schedule.jobs / room);
    // Two cubes on one multiprocessor hide some of each other's waits.
    const bool is_shared = cubes > 1 && 2 * (shared_size_of(shape, tiling.stages) + 1024) <=
                                            figures.shared_memory_per_multiprocessor;
    const double turns = is_shared ? std::ceil(cubes / 2) * (decodes ? 1.3 : 1.54) : cubes;
    const double busy = turns * ((cubes > 2 ? steps.mean : steps.most) * step + 0.67 * size);
    const double reading =
        (tiling.stages == 2 ? 1.07 : 1.03) * moving(problem.cache_size(), figures) + step;
    return 2.62 + 0.01 * tiling.cluster + overlapped(busy, reading);
  }

  [[nodiscard]] std::unique_ptr<sdk::OperationPlan> plan(const Problem& problem,
                                                         const Layout& layout) const override {
    return std::make_unique<MmaPlan>(device_, problem, layout);
  }
};

}  // namespace

std::shared_ptr<Kernel> mma_kernel_for(Device& device) {
  return std::make_shared<MmaKernel>(device);
}

}  // namespace cubedock::gpu::attention

#include "attention/kernel.hpp"
#include "attention/plan.hpp"
#include "kernels/attention/wgmma_shapes.hpp"
#include "matmul/hopper/tensor_maps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

CUBEDOCK_DECLARE_IMAGE(attention_wgmma);

namespace cubedock::gpu::attention {
namespace {

#define CUBEDOCK_ITEM(...) WgmmaShape{__VA_ARGS__},
constexpr std::array wgmma_shapes{CUBEDOCK_ATTENTION_WGMMA_SHAPES(CUBEDOCK_ITEM)};
#undef CUBEDOCK_ITEM

WgmmaShape wgmma_shape_of(const Problem& problem, const Tiling& tiling) {
  return *std::ranges::find_if(wgmma_shapes, [&](const WgmmaShape& shape) {
    return shape.size == padded_size(wgmma_shapes, problem) &&
           std::cmp_equal(shape.keys, tiling.keys);
  });
}

unsigned shared_size_of(const WgmmaShape& shape, unsigned stages, unsigned query_stages) {
  return WgmmaShape::ledger_size + query_stages * shape.queries_size() +
         2 * stages * shape.step_size();
}

/// The copy engine takes no stride of 0.
bool is_broadcast(const sdk::Operand& heads) {
  return std::ranges::any_of(std::array{0, 1, 2}, [&](int axis) {
    return heads.shape[axis] > 1 && heads.strides[axis] == 0;
  });
}

struct Axis {
  std::uint64_t extent, stride;
  unsigned box;
};

/// It has no address yet. Its boxes are one swizzled line wide.
CUtensorMap map_of(const Context& context, int size, const std::array<Axis, 3>& axes) {
  std::array<std::uint64_t, 4> extents{static_cast<std::uint64_t>(size)};
  std::array<std::uint64_t, 3> strides{};
  std::array<std::uint32_t, 4> box{hopper::panel_side};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    extents[axis + 1] = axes[axis].extent;
    strides[axis] = std::max<std::uint64_t>(axes[axis].stride, 16);
    box[axis + 1] = axes[axis].box;
  }
  return hopper::encode_map(context, CU_TENSOR_MAP_DATA_TYPE_UINT16, extents, strides, box, true);
}

class WgmmaPlan final : public Plan {
 public:
  WgmmaPlan(Device& device, const Problem& problem, const Layout& layout)
      : Plan(device, problem, layout) {
    const DeviceInfo& info = device.figures().info;
    const Tiling& tiling = layout.tiling;
    const WgmmaShape shape = wgmma_shape_of(problem, tiling);
    const unsigned jobs = layout.call.schedule.jobs;
    const bool has_room = shared_size_of(shape, tiling.stages, 2) <= info.max_shared_memory_size;
    arguments_.query_stages = has_room && jobs > info.multiprocessor_count ? 2 : 1;
    arguments_.groups = tiling.rows / hopper::group_rows;
    arguments_.cache_policy =
        layout.call.reads_cache_once ? hopper::evict_first : hopper::evict_normally;
    has_uneven_jobs_ = jobs > info.multiprocessor_count &&
                       (layout.call.hides_keys || problem.has(CUBEDOCK_ATTENTION_LENGTHS));
    describe_operands(device.context(), problem);
    function_ = device.function(cubedock_image_attention_wgmma,
                                function_name("wgmma", problem, shape.size, shape.keys));
    shape_ = {.cubes = std::min<std::uint64_t>(jobs, info.multiprocessor_count),
              .units = (arguments_.groups + 1) * hopper::group_size,
              .shared_memory_size = shared_size_of(shape, tiling.stages, arguments_.query_stages)};
  }

  void run(sdk::Stream& any, const sdk::OperationArguments& given) const override {
    auto& stream = static_cast<Stream&>(any);
    const Context& context = stream.device().context();
    const Context::Scope scope{context};
    WgmmaArguments call = arguments_;
    static_cast<Arguments&>(call) = bind(given);
    context.driver.replace_tensor_map_address(&call.q_map, call.q.data);
    context.driver.replace_tensor_map_address(&call.k_map, call.k.data);
    context.driver.replace_tensor_map_address(&call.v_map, call.v.data);
    if (has_uneven_jobs_) call.counter = stream.counters();
    launch(stream, given, call, {function_, shape_, &call});
  }

 private:
  void describe_operands(const Context& context, const Problem& problem) {
    const Arguments& call = layout_.call;
    const Schedule& schedule = call.schedule;
    const bool is_paged = problem.is_paged() && !layout_.converted[1];
    const std::uint64_t length = is_paged ? call.page_size.value : call.capacity;
    const unsigned keys = layout_.tiling.keys;
    arguments_.box_keys = is_paged ? std::gcd(keys, call.page_size.value) : keys;
    arguments_.q_map =
        map_of(context, call.head_size,
               {{{1ULL * call.heads, call.q.head_stride, schedule.tile_heads.value},
                 {1ULL * call.queries, call.q.stride, static_cast<unsigned>(schedule.tile_queries)},
                 {problem.batch, call.q.batch_stride, 1}}});
    const auto cache_map = [&](const Lines& cache, int size) {
      return map_of(context, size,
                    {{{length, cache.stride, arguments_.box_keys},
                      {problem.kv_heads, cache.head_stride, 1},
                      {call.pages, cache.batch_stride, 1}}});
    };
    arguments_.k_map = cache_map(call.k, call.head_size);
    arguments_.v_map = cache_map(call.v, call.value_size);
  }

  WgmmaArguments arguments_;
  bool has_uneven_jobs_;
  FunctionHandle function_;
  Launch shape_;
};

class WgmmaKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  [[nodiscard]] sdk::OperationKernelInfo info() const override {
    return describe("wgmma", "Hopper's warpgroup matrix instructions, fed by its copy engine",
                    "A cube's queries times heads: 64, 128, or for heads up to 64 also 192",
                    "Keys in a step, which depend on the heads' size", "Always 1");
  }

 private:
  [[nodiscard]] std::vector<Tiling> tilings(const Problem& problem) const override {
    std::vector<Tiling> found;
    for (const WgmmaShape& shape : wgmma_shapes) {
      if (shape.size != padded_size(wgmma_shapes, problem)) continue;
      for (unsigned stages = 2; stages <= WgmmaShape::max_stages; ++stages) {
        if (shared_size_of(shape, stages, 1) > device_.figures().info.max_shared_memory_size) break;
        for (int groups = 1; groups <= shape.groups; ++groups) {
          found.push_back(
              {groups * hopper::group_rows, static_cast<unsigned>(shape.keys), 1, 1, stages});
        }
      }
    }
    return found;
  }

  /// A box must start where the swizzle does, every eight lines.
  [[nodiscard]] Conversions conversions(const Problem& problem, const Tiling&) const override {
    const auto& [y, q, k, v, mask, sinks, lengths, table] = problem.operands;
    return {.queries = q.dtype != problem.dtype || is_broadcast(q),
            .cache = problem.is_quantized() || is_broadcast(k) || is_broadcast(v) ||
                     (problem.is_paged() && problem.call.page_size.value % 8 != 0)};
  }

  [[nodiscard]] double microseconds(const Problem& problem, const Layout& layout) const override {
    const DeviceFigures& figures = device_.figures();
    const Tiling& tiling = layout.tiling;
    const WgmmaShape shape = wgmma_shape_of(problem, tiling);
    const Steps steps = steps_of(layout);
    const double groups = 1.0 * tiling.rows / hopper::group_rows, size = shape.size / 128.0;
    // The matrix units limit a step, or else what one group must do in turn.
    const double step =
        (shape.keys + 24) / 152.0 *
        std::max(0.76 * groups * size, std::max(0.78, 0.37 * groups) + 0.32 * groups * size);
    const double ends = (0.36 * groups + 1.54 * size) * (tiling.parts > 1 ? 0.6 : 1);
    const double mean = steps.mean * step + ends, longest = steps.most * step + ends;
    const double waves =
        layout.call.schedule.jobs / static_cast<double>(figures.info.multiprocessor_count);
    const double busy = steps.mean < 0.8 * steps.most && steps.most > 3
                            ? std::max(longest, waves * mean + step)
                            : (std::ceil(waves) - 1) * mean + longest;
    // It takes about 90 kB on their way to hide the memory's latency, and more gain nothing.
    const double ring = 2.0 * tiling.stages * shape.step_size();
    const double starving = std::max(1.0, 90e3 / ring) * (1 + 0.11 * std::max(1 - waves, 0.0));
    const double reading = 0.84 * starving * moving(problem.cache_size(), figures) + 1.22 * step;
    return (steps.most > 1 ? 1.88 : 1.22) + 0.05 * tiling.stages + overlapped(busy, reading);
  }

  [[nodiscard]] std::unique_ptr<sdk::OperationPlan> plan(const Problem& problem,
                                                         const Layout& layout) const override {
    return std::make_unique<WgmmaPlan>(device_, problem, layout);
  }
};

}  // namespace

std::shared_ptr<Kernel> wgmma_kernel_for(Device& device) {
  return std::make_shared<WgmmaKernel>(device);
}

}  // namespace cubedock::gpu::attention

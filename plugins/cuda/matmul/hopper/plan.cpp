#include "matmul/hopper/plan.hpp"

#include "matmul/hopper/tensor_maps.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubedock::gpu::hopper {
namespace {

constexpr std::uint64_t evict_normally = 0x1000000000000000;
constexpr std::uint64_t evict_first = 0x12f0000000000000;

/// The terms of A and of B in the steps of a split block, first step in the lowest nibble. The
/// smallest products come first, because tensor cores cut what they add to a larger sum.
constexpr std::array<std::uint32_t, 2> split_orders{0x001012, 0x010210};

std::uint32_t multiply_of(const Product& product) {
  const DType dtype = product.operands[0].tiled.dtype;
  if (dtype == DType::F32) return multiply_tf32;
  if (dtype == DType::E4M3) return multiply_e4m3;
  if (dtype == DType::I8) return multiply_i8;
  return (dtype == DType::F16 ? multiply_f16 : multiply_bf16) +
         a_in_panels * std::uint32_t{product.operands[0].in_panels} +
         b_in_panels * std::uint32_t{product.operands[1].in_panels};
}

Schedule schedule_of(const Product& product, const Tiling& tiling, const Geometry& geometry,
                     std::uint64_t cubes) {
  // The tiles of one wave read least where they cover a square.
  const double side = std::sqrt(static_cast<double>(cubes * tiling.tile_m * tiling.tile_n));
  const double wanted = side / (tiling.tile_m * geometry.pair_rows);
  const auto bands = std::max<std::uint64_t>(std::llround(geometry.rows / wanted), 1);
  const std::uint64_t band_rows = divide_up(geometry.rows, bands);
  return {.jobs = narrow(geometry.jobs),
          .tile_m = tiling.tile_m,
          .pair_rows = geometry.pair_rows,
          .pair_columns = geometry.pair_columns,
          .columns = narrow(geometry.columns),
          .full_bands = narrow(geometry.rows / band_rows),
          .slices = Divisor::of(tiling.split_k),
          .pairs_per_matrix = Divisor::of(geometry.rows * geometry.columns),
          .pairs_per_band = Divisor::of(band_rows * geometry.columns),
          .band_rows = Divisor::of(band_rows),
          .last_band_rows = Divisor::of(std::max<std::uint64_t>(geometry.rows % band_rows, 1)),
          .blocks_per_slice = narrow(product.blocks / tiling.split_k),
          .longer_slices = narrow(product.blocks % tiling.split_k),
          .steps_per_block = product.steps_per_block};
}

/// Enough to cover the gap between two kernels. More would only delay the first loads, unless it
/// is all that a cube will read.
unsigned prefetched_steps(const Product& product, const Schedule& schedule) {
  if (product.operands[0].is_repacked() && product.operands[1].is_repacked()) return 0;
  constexpr unsigned short_job = 8;
  return schedule.blocks_per_slice <= short_job ? short_job : 4;
}

View view_of(const sdk::Matrix& matrix, std::byte* data) {
  if (!matrix.present()) return {};
  return {data, matrix.batch_stride, matrix.row_stride, matrix.column_stride};
}

/// The bits of a number in the accumulators' type.
std::uint32_t bits_of(double number, Family family) {
  return family == Family::Integer ? static_cast<std::uint32_t>(std::llround(number))
                                   : std::bit_cast<std::uint32_t>(static_cast<float>(number));
}

}  // namespace

Plan::Plan(Device& device, const sdk::MatmulProblem& problem, const Tiling& tiling)
    : device_(device),
      tiling_(tiling),
      product_(problem, tiling.transpose),
      geometry_(product_, tiling) {
  const unsigned cluster = geometry_.cluster_size;
  std::uint64_t cubes = geometry_.jobs;
  // A cluster that adds slices has a single use of its inbox. All other cubes stay for more jobs.
  if (tiling.reduction != Reduction::Cluster) {
    cubes = std::min(cubes, device.figures().info.multiprocessor_count / cluster * cluster);
  }
  matmul_.function = find_matmul(device, product_.family, tiling.tile_n);
  matmul_.shape = {cubes, geometry_.units, geometry_.shared_memory_size(tiling.stages), cluster};
  matmul_.arguments.schedule = schedule_of(product_, tiling, geometry_, cubes);
  plan_repack();
  plan_loads();
  plan_stores();
  plan_sum();
}

void Plan::plan_repack() {
  const auto& [a, b] = product_.operands;
  if (!a.is_repacked() && !b.is_repacked()) return;
  repack_ = {find_repack(device_, product_.problem),
             {.cubes = a.repacking.cubes + b.repacking.cubes, .units = helper_cube_size},
             {{a.repacking, b.repacking}}};
}

void Plan::plan_loads() {
  MatmulArguments& arguments = matmul_.arguments;
  const bool split = is_split(product_.problem);
  const std::uint32_t step = narrow(product_.block_depth) * (split ? split_terms : 1);
  for (int i = 0; i < 2; ++i) {
    const Operand& operand = product_.operands[i];
    const StagePart& part = geometry_.parts[i];
    arguments.maps[i] = operand_map(device_.context(), operand, part);
    // A large operand that is read once should not push the other out of the cache.
    const bool is_streamed = (i == 0 ? geometry_.columns : geometry_.rows) == 1 &&
                             operand.tiled.extents[2] == product_.problem.batch &&
                             operand.tiled.size() > device_.figures().info.cache_size / 4;
    arguments.sources[i] = {.cache_policy = is_streamed ? evict_first : evict_normally,
                            .offset = i == 0 ? 0 : geometry_.parts[0].room,
                            .size = part.loaded_size(),
                            .boxes = part.boxes,
                            .half_size = part.is_shared ? part.own_lines() * line_size : 0,
                            .step_x = operand.in_panels ? 0 : step,
                            .step_y = operand.in_panels ? step : 0,
                            .terms = split ? split_orders[i] : 0,
                            .batched = operand.tiled.extents[2] > 1};
  }
  arguments.multiply = multiply_of(product_);
  arguments.stages = tiling_.stages;
  arguments.stage_size = geometry_.stage_size;
  arguments.prefetched_steps = prefetched_steps(product_, arguments.schedule);
}

void Plan::plan_stores() {
  MatmulArguments& arguments = matmul_.arguments;
  arguments.staging_offset = barriers_size + tiling_.stages * geometry_.stage_size;
  arguments.store = geometry_.store;
  arguments.stores_slices = tiling_.reduction == Reduction::Scratch;
  arguments.inbox_offset = arguments.staging_offset + geometry_.staging_size;
  arguments.sums_in_cluster = tiling_.reduction == Reduction::Cluster;
  constexpr unsigned most_held_pieces = 4;  // Each leaves during one step.
  arguments.has_long_jobs = arguments.schedule.blocks_per_slice >= most_held_pieces;
  const auto maps = output_maps(device_.context(), product_, tiling_, geometry_);
  std::ranges::copy(maps, arguments.d_maps);
  arguments.d_map_count = narrow(maps.size());
}

void Plan::plan_sum() {
  if (tiling_.reduction != Reduction::Scratch) return;
  const sdk::MatmulProblem& problem = product_.problem;
  const std::uint64_t elements = problem.batch * problem.m * problem.n;
  sum_ = {find_sum_slices(device_, product_.family),
          {.cubes = divide_up(elements, helper_cube_size), .units = helper_cube_size},
          {.slices = {nullptr, problem.m * geometry_.slice_pitch, geometry_.slice_pitch, 1},
           .slice_count = tiling_.split_k,
           .elements = narrow(elements),
           .m = Divisor::of(problem.m),
           .n = Divisor::of(problem.n),
           .epilogue = {}}};
  matmul_.arguments.epilogue = {.d = {},
                                .scales = {},
                                .addends = {},
                                .alpha = bits_of(1, product_.family),
                                .weights = {},
                                .m = narrow(problem.m),
                                .n = narrow(problem.n),
                                .output = DType::F32,
                                .activation = Activation::None,
                                .only_scales = true};
}

Epilogue Plan::bind_epilogue(const sdk::MatmulArguments& arguments) const {
  const sdk::MatmulProblem& problem = product_.problem;
  const View scale_a = view_of(problem.scale_a, pointer_to(arguments.scale_a));
  const View scale_b = view_of(problem.scale_b, pointer_to(arguments.scale_b));
  const View c = arguments.beta != 0 ? view_of(problem.c, pointer_to(arguments.c)) : View{};
  return {.d = view_of(problem.d, pointer_to(arguments.d)),
          .scales = {scale_a, scale_b},
          .addends = {c, view_of(problem.bias, pointer_to(arguments.bias))},
          .alpha = bits_of(arguments.alpha, product_.family),
          .weights = {bits_of(arguments.beta, product_.family), bits_of(1, product_.family)},
          .m = narrow(problem.m),
          .n = narrow(problem.n),
          .output = problem.output,
          .activation = problem.activation,
          .only_scales = scale_a.is_scalar() && scale_b.is_scalar() && c.data == nullptr &&
                         !problem.bias.present() && problem.activation == Activation::None};
}

void Plan::run(sdk::Stream& stream, const sdk::MatmulArguments& given) const {
  const sdk::MatmulArguments arguments = tiling_.transpose ? given.transposed() : given;
  const Context::Scope scope{device_.context()};
  const auto& set_address = device_.context().driver.replace_tensor_map_address;
  std::byte* const scratch = pointer_to(arguments.scratch);

  MatmulArguments matmul = matmul_.arguments;
  RepackArguments repack = repack_.arguments;
  for (int i = 0; i < 2; ++i) {
    std::byte* data = pointer_to(i == 0 ? arguments.a : arguments.b);
    if (product_.operands[i].is_repacked()) {
      repack.operands[i].source.data = data;
      data = repack.operands[i].destination = scratch + i * product_.operands[0].copy_size;
    }
    set_address(&matmul.maps[i], data);
  }

  SumArguments sum = sum_.arguments;
  std::byte* output = pointer_to(arguments.d);
  if (sum_.function != nullptr) {
    output = sum.slices.data = scratch + geometry_.slices_offset;
    sum.epilogue = bind_epilogue(arguments);
  } else {
    matmul.epilogue = bind_epilogue(arguments);
  }
  for (unsigned i = 0; i < matmul.d_map_count; ++i) set_address(&matmul.d_maps[i], output);

  std::array<LaunchSequence::Step, 3> steps{{{repack_.function, repack_.shape, &repack},
                                             {matmul_.function, matmul_.shape, &matmul},
                                             {sum_.function, sum_.shape, &sum}}};
  const auto unneeded = std::ranges::remove(steps, nullptr, &LaunchSequence::Step::function);
  launches_.run(static_cast<Stream&>(stream), {steps.begin(), unneeded.begin()});
}

}  // namespace cubedock::gpu::hopper

#include "matmul/hopper/plan.hpp"

#include "matmul/hopper/tensor_maps.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubedock::gpu::hopper {
namespace {

std::uint32_t multiply_of(const Product& product) {
  const DType dtype = product.operands[0].tiled.dtype;
  if (dtype == DType::F32) return multiply_tf32;
  if (dtype == DType::E4M3) return multiply_e4m3;
  if (dtype == DType::I8) return multiply_i8;
  return (dtype == DType::F16 ? multiply_f16 : multiply_bf16) +
         a_in_panels * std::uint32_t{product.operands[0].in_panels} +
         b_in_panels * std::uint32_t{product.operands[1].in_panels};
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

Plan::Plan(Device& device, const Machine& machine, const sdk::MatmulProblem& problem,
           const Tiling& tiling)
    : device_(device),
      tiling_(tiling),
      product_(problem, tiling.transpose),
      geometry_(product_, tiling),
      feed_(device, machine, product_, tiling, geometry_) {
  matmul_.function = find_matmul(device, product_.family, tiling.tile_m, tiling.tile_n);
  matmul_.shape = feed_.shape();
  static_cast<FeedArguments&>(matmul_.arguments) = feed_.arguments();
  matmul_.arguments.multiply = multiply_of(product_);
  plan_stores();
  plan_sum();
}

void Plan::plan_stores() {
  MatmulArguments& arguments = matmul_.arguments;
  arguments.staging_offset = geometry_.ring_end(tiling_.stages);
  const unsigned pieces = geometry_.staged_pieces(device_.figures(), tiling_.stages);
  arguments.staging_size_per_plane = pieces * piece_size;
  arguments.store = geometry_.store;
  arguments.stores_slices = tiling_.reduction == Reduction::Scratch;
  arguments.inbox_is_in_ring = geometry_.inbox_is_in_ring;
  arguments.inbox_offset = geometry_.inbox_is_in_ring
                               ? barriers_size
                               : arguments.staging_offset + geometry_.staging_size(pieces);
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

  MatmulArguments matmul = matmul_.arguments;
  SumArguments sum = sum_.arguments;
  std::byte* output = pointer_to(arguments.d);
  if (sum_.function != nullptr) {
    output = sum.slices.data = pointer_to(arguments.scratch) + geometry_.slices_offset;
    sum.epilogue = bind_epilogue(arguments);
  } else {
    matmul.epilogue = bind_epilogue(arguments);
  }
  for (unsigned i = 0; i < matmul.d_map_count; ++i) set_address(&matmul.d_maps[i], output);
  feed_.run(stream, arguments, matmul, {matmul_.function, matmul_.shape, &matmul},
            {sum_.function, sum_.shape, &sum});
}

}  // namespace cubedock::gpu::hopper

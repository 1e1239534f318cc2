#include "quantized/product.hpp"

#include <cmath>
#include <numbers>

CUBEDOCK_DECLARE_IMAGE(quantized_sort);

namespace cubedock::gpu::quantized {
namespace {

constexpr std::uint64_t max_extent = 1 << 24, max_sorted_experts = 4096, max_sorted_lines = 1 << 19;

/// For an operand of rank 3, or the experts.
Array array_of(const sdk::Operand& operand) {
  if (!operand.present()) return {};
  const std::uint64_t size = size_of(operand.dtype);
  const auto stride = [&](unsigned axis) {
    return axis < operand.rank && operand.shape[axis] > 1 ? operand.strides[axis] * size : 0;
  };
  const bool has_quads = operand.strides[2] == 1 && operand.shape[2] % 4 == 0 &&
                         (operand.alignment | stride(0) | stride(1)) % (4 * size) == 0;
  return {nullptr, stride(0), stride(1), stride(2), operand.dtype, has_quads};
}

void require_aligned_rows(const sdk::Operand& operand, const std::string& name) {
  const Array array = array_of(operand);
  if (operand.strides[2] != 1 ||
      (operand.alignment | array.outer_stride | array.inner_stride) % 16 != 0) {
    sdk::refuse("the rows of " + name + " must be contiguous, and start on 16 bytes");
  }
}

/// The type of 16 bits that both factors are rounded to.
DType multiplied_type(DType x, std::uint64_t precision) {
  if (x != DType::F32) return x;
  if (precision == CUBEDOCK_ROUNDING_FULL) sdk::refuse("the precision does not let it round x");
  return precision == CUBEDOCK_ROUNDING_F16 ? DType::F16 : DType::BF16;
}

/// Of one expert that gets `mean` lines on average.
double tiles_of_expert(double mean, double tile_lines) {
  const double spread = std::sqrt(mean);
  if (spread > tile_lines) return mean / tile_lines + 0.5;
  double tiles = 1 - std::exp(-mean);
  for (unsigned full = 1; full * tile_lines < mean + 5 * spread; ++full) {
    tiles += std::erfc((full * tile_lines + 0.5 - mean) / spread / std::numbers::sqrt2) / 2;
  }
  return tiles;
}

}  // namespace

std::uint64_t span_of(const sdk::Operand& operand) {
  std::uint64_t last = 0;
  for (unsigned axis = 0; axis < operand.rank; ++axis)
    last += (operand.shape[axis] - 1) * operand.strides[axis];
  return (last + 1) * size_of(operand.dtype);
}

Product product_of(const sdk::OperationProblem& problem) {
  const auto settings =
      problem.settings<cubedock_quantized_matmul_settings>(CUBEDOCK_QUANTIZED_OPERAND_COUNT);
  if (settings.format >= plain_format || settings.precision > CUBEDOCK_ROUNDING_INT8 ||
      settings.activation > CUBEDOCK_ACTIVATION_SILU) {
    sdk::refuse("the format, precision or activation is newer than this plugin");
  }
  const sdk::Operand d = problem.operand(CUBEDOCK_QUANTIZED_D);
  const sdk::Operand x = problem.operand(CUBEDOCK_QUANTIZED_X);
  const sdk::Operand weights = problem.operand(CUBEDOCK_QUANTIZED_WEIGHTS);
  const sdk::Operand experts = problem.operand(CUBEDOCK_QUANTIZED_EXPERTS);
  const DType multiplied = multiplied_type(x.dtype, settings.precision);
  const bool is_plain = weights.dtype != DType::U8;
  if (is_plain && weights.dtype != multiplied) {
    sdk::refuse("plain weights must be " + std::string{to_string(multiplied)});
  }
  if (!is_plain && (settings.group_rows != group_rows || settings.chunk_size != 16)) {
    sdk::refuse("the weights must be repacked in groups of 32 rows");
  }
  if (experts.present() && size_of(experts.dtype) < 4) sdk::refuse("the experts are too narrow");
  const std::uint64_t n = d.shape[2], k = x.shape[2], lines = d.shape[0] * d.shape[1];
  if (k == 0 || k % step_depth != 0) sdk::refuse("k must be a positive multiple of 16");
  if (weights.shape[0] == 0 || std::max({n, k, lines, weights.shape[0]}) > max_extent ||
      lines * divide_up(std::max(n, k), group_rows) >= 1U << 28) {
    sdk::refuse("the product is too large, or has no matrix");
  }
  require_aligned_rows(x, "x");
  require_aligned_rows(weights, "the weights");

  const auto narrow = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const std::uint32_t format = is_plain ? plain_format : settings.format;
  const Layout layout = layout_of(format);
  return {.d = array_of(d),
          .x = array_of(x),
          .c = array_of(problem.operand(CUBEDOCK_QUANTIZED_C)),
          .bias = array_of(problem.operand(CUBEDOCK_QUANTIZED_BIAS)),
          .experts = array_of(experts),
          .weights = array_of(weights),
          .activation = Activation{settings.activation},
          .format = format,
          .is_f16 = multiplied == DType::F16,
          .has_near_quads = array_of(d).has_quads && span_of(d) < std::uint64_t{1} << 35,
          .n = narrow(n),
          .k = narrow(k),
          .matrices = narrow(weights.shape[0]),
          .lines = narrow(lines),
          .chunk_depth = layout.chunk_depth,
          .chunk_size = layout.chunk_size(),
          .chunks = narrow(divide_up(k, layout.chunk_depth)),
          .group_size = narrow(k / layout.values * layout.block_size()),
          .runs = narrow(k * size_of(x.dtype) / 32),
          .run_shift = x.dtype == DType::F32 ? 1U : 0U,
          .inner = SmallDivisor::of(d.shape[1])};
}

Tiling::Tiling(const Product& whole, bool has_experts, unsigned tile_lines, bool sorts)
    : product(whole), is_sorted(sorts) {
  const std::uint32_t lines = product.lines, inner = product.inner.value;
  const double mean = static_cast<double>(lines) / product.matrices;
  product.tile_lines = has_experts && !sorts ? 1 : tile_lines;
  expected_matrices = has_experts                         ? product.matrices * (1 - std::exp(-mean))
                      : product.weights.outer_stride == 0 ? 1
                                                          : product.matrices;
  if (!sorts) {
    product.tiles_per_outer = SmallDivisor::of(divide_up(inner, product.tile_lines));
    product.tile_count = lines / inner * product.tiles_per_outer.value;
    positions = lines / inner * divide_up(inner, 8) * 8;
    expected_tiles = product.tile_count;
    return;
  }
  if (product.matrices > max_sorted_experts || lines > max_sorted_lines) {
    sdk::refuse("there are too many experts or rows to sort");
  }
  const std::uint32_t used = std::min(product.matrices + 1, lines);
  product.tile_count = std::min(lines, lines / tile_lines + used);
  positions = lines + 7 * std::uint64_t{used};
  order_offset_ = (1 + std::uint64_t{product.tile_count}) * sizeof(Tile);
  scratch_size = divide_up(order_offset_ + positions * sizeof(std::uint32_t), 256) * 256;
  expected_tiles = product.matrices * tiles_of_expert(mean, tile_lines);
  sorting_seconds = 3e-6 + 1.5e-10 * lines * (1 + product.matrices / 256.0);
}

Product Tiling::start(Stream& stream, const sdk::OperationArguments& arguments) const {
  Product bound = product;
  const std::array arrays{&bound.d, &bound.x,    &bound.weights,
                          &bound.c, &bound.bias, &bound.experts};
  for (std::size_t operand = 0; operand < arrays.size(); ++operand) {
    arrays[operand]->data = pointer_to(arguments.operand(operand));
  }
  bound.alpha = static_cast<float>(arguments.scalars[CUBEDOCK_QUANTIZED_ALPHA].real);
  bound.beta = static_cast<float>(arguments.scalars[CUBEDOCK_QUANTIZED_BETA].real);
  if (!is_sorted) return bound;

  std::byte* scratch = pointer_to(arguments.scratch);
  bound.routes = {reinterpret_cast<std::uint32_t*>(scratch), reinterpret_cast<Tile*>(scratch) + 1,
                  reinterpret_cast<std::uint32_t*>(scratch + order_offset_)};
  const std::uint32_t cubes = product.matrices + 1;
  const auto units = std::min<std::uint64_t>(sort_units, divide_up(product.lines, 32) * 32);
  stream.launch(stream.device().function(cubedock_image_quantized_sort, "sort"),
                {cubes, static_cast<unsigned>(units), 4 * (cubes + product.lines / 32 + 1)}, bound);
  return bound;
}

double expansion_cycles(const Product& product) {
  // The instructions for each weight that a unit holds.
  constexpr std::array<double, plain_format + 1> instructions{2.3, 2.3, 3.7, 3.7, 2.6, 2.1, 2.8,
                                                              3.0, 3.3, 2.4, 2.1, 1.9, 1.5};
  return 0.35 * product.chunk_depth *
         (instructions.at(product.format) + (product.is_f16 ? 0.4 : 0));
}

}  // namespace cubedock::gpu::quantized

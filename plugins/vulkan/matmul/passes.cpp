#include "matmul/passes.hpp"

#include <algorithm>
#include <string>

namespace cubedock::vulkan {
namespace {

/// Leaves room to round up in 32 bits.
constexpr std::uint64_t max_count = 2'000'000'000;
/// Mesa 22's lavapipe silently leaves a unit's loops once they have made 65,535 turns in all. No
/// kernel makes more than two for each k, and the reduction makes one for four parts.
constexpr std::uint64_t max_software_depth = 16384;
/// A dispatch can be cut only between cubes, so none may run for long. This depth takes the largest
/// plain tile about 25 ms. Most cards are so slow in f64 that a quarter of it takes ten times that.
constexpr std::uint64_t max_depth = 131072, max_f64_depth = max_depth / 4;

void check_count(std::uint64_t value, const char* what, std::uint64_t limit = max_count) {
  if (value <= limit) return;
  sdk::refuse(std::string{what} + " is " + std::to_string(value) + ", past the limit of " +
              std::to_string(limit));
}

}  // namespace

Passes::Passes(const DeviceInfo& device, const Problem& problem, const Tiling& tiling)
    : whole(problem) {
  check_count(std::max({whole.batch, whole.m, whole.n, whole.k}), "an extent");
  product = whole;
  const std::uint64_t deepest = device.kind == DeviceKind::Software ? max_software_depth
                                : whole.input == DType::F64         ? max_f64_depth
                                                                    : max_depth;
  const std::uint64_t parts = std::max<std::uint64_t>(tiling.split_k, divide_up(whole.k, deepest));
  k_per_split = round_up(divide_up(whole.k, parts), tiling.k);
  splits = divide_up(whole.k, k_per_split);
  cubes = whole.batch * splits * divide_up(whole.m, tiling.m) * divide_up(whole.n, tiling.n);
  check_count(cubes, "the number of tiles");
  if (splits > 1) store_partial_sums();
  if (tiling.repack != 0) {
    repack_a = repack(left_lines(whole), product.a, false);
    repack_b = repack(right_lines(whole), product.b, true);
  }
}

void Passes::store_partial_sums() {
  const std::uint64_t row_stride = round_up(whole.n, 4);
  check_count(whole.batch * whole.m * row_stride, "the size of an output under split_k");
  product.output = sum_type(whole.input);
  product.activation = Activation::None;
  product.c = product.bias = {};
  product.d = {whole.m * row_stride, row_stride, 1, chunk_size};
  partial_sums_size = whole.batch * splits * product.d.batch_stride * size_of(product.output);
  scratch_size = partial_sums_size;
}

std::optional<Repack> Passes::repack(const Lines& lines, sdk::Matrix& operand, bool is_right) {
  if (lines.form.aligned != 0) return std::nullopt;
  // Long lines start on a cache line, so that a tile's reads straddle none.
  const std::uint64_t chunk = chunk_length(whole.input);
  const std::uint64_t stride =
      round_up(lines.length, lines.length < 64 * chunk ? chunk : 8 * chunk);
  const Repack copy{lines, operand.batch_stride == 0 ? 1 : whole.batch, stride,
                    round_up(scratch_size, 256)};
  check_count(lines.count * stride, "the size of a repacked matrix", UINT32_MAX);
  const std::uint64_t chunks = copy.batch * lines.count * stride / chunk;
  check_count(chunks * chunk_size, "the size of a repacked operand", max_count * chunk_size);
  scratch_size = copy.scratch_offset + chunks * chunk_size;

  const sdk::Matrix packed{copy.batch == 1 ? 0 : lines.count * stride, stride, 1, chunk_size};
  operand = (lines.form.k_major != 0) == is_right ? packed.transposed() : packed;
  return copy;
}

}  // namespace cubedock::vulkan

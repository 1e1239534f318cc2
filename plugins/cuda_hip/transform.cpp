// Reduces a transform to its fewest axes and widest elements, and picks the kernel for it.
#include "cuda_hip/kernels/transform_parameters.hpp"
#include "cuda_hip/stream.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

CUBEDOCK_DECLARE_IMAGE(transform);

namespace cubedock::gpu {
namespace {

struct Axis {
  std::uint64_t extent, destination_stride, source_stride;
};

/// The destination's fastest axis comes first, and axes that continue one another are merged.
std::vector<Axis> simplest_axes(const sdk::Transform& transform) {
  std::vector<Axis> given;
  for (std::uint64_t i = 0; i < transform.rank; ++i) {
    if (transform.shape[i] == 1) continue;
    given.push_back({transform.shape[i], transform.destination.strides[i],
                     transform.is_fill() ? 0 : transform.source.strides[i]});
  }
  std::ranges::sort(given, {}, &Axis::destination_stride);

  std::vector<Axis> axes;
  for (const Axis& axis : given) {
    if (!axes.empty() &&
        axis.destination_stride == axes.back().extent * axes.back().destination_stride &&
        axis.source_stride == axes.back().extent * axes.back().source_stride) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, 1, 1});
  return axes;
}

/// Where lines are contiguous, joins their elements into words of up to 16 bytes. Gives that size.
std::uint64_t join_elements(std::vector<Axis>& axes, const TransformParameters& p) {
  const std::uint64_t size = size_of(p.destination.dtype);
  if (axes[0].destination_stride != 1 || (p.source.data != nullptr && axes[0].source_stride != 1)) {
    return size;
  }
  std::uint64_t bytes = 16 | axes[0].extent * size | std::bit_cast<std::uintptr_t>(p.source.data) |
                        std::bit_cast<std::uintptr_t>(p.destination.data);
  for (std::size_t i = 1; i < axes.size(); ++i) {
    bytes |= axes[i].destination_stride * size | axes[i].source_stride * size;
  }
  const std::uint64_t word = std::uint64_t{1} << std::countr_zero(bytes);
  axes[0].extent /= word / size;
  for (std::size_t i = 1; i < axes.size(); ++i) {
    axes[i].destination_stride /= word / size;
    axes[i].source_stride /= word / size;
  }
  return word;
}

/// Whether the source runs along another axis, for long enough to fill squares. That axis then
/// moves to second place.
bool find_transposition(std::vector<Axis>& axes) {
  constexpr std::uint64_t shortest = transpose_side / 4;
  if (axes[0].source_stride <= 1 || axes[0].extent < shortest) return false;
  const auto along = std::ranges::find(axes, 1, &Axis::source_stride);
  if (along == axes.end() || along->extent < shortest) return false;
  std::iter_swap(along, axes.begin() + 1);
  return true;
}

std::uint64_t repeated(std::uint64_t bits, std::uint64_t size) {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * size);
  return (bits & mask) * (~std::uint64_t{0} / mask);
}

bool fits_f32(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16;
}

}  // namespace

void Stream::transform(const sdk::Transform& transform) {
  TransformParameters p{};
  p.destination = {pointer_to(transform.destination.address), {}, transform.destination.dtype};
  p.source = {pointer_to(transform.source.address), {}, transform.source.dtype};
  p.fill_bits = repeated(transform.fill_bits, size_of(p.destination.dtype));

  std::vector<Axis> axes = simplest_axes(transform);
  std::string mover;
  if (transform.is_fill() || p.source.dtype == p.destination.dtype) {
    mover = "copy" + std::to_string(join_elements(axes, p));
  } else {
    mover =
        fits_f32(p.source.dtype) && fits_f32(p.destination.dtype) ? "through_f32" : "through_f64";
  }
  const bool squares = find_transposition(axes);

  p.rank = static_cast<std::uint32_t>(axes.size());
  std::uint64_t shares = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    std::uint64_t count = axes[i].extent;
    if (i < 2) p.extents[i] = count;
    if (i < 2 && squares) count = divide_up(count, transpose_side);
    // Runs are only as long as leaves 32 units side by side, and these stay aligned.
    if (i == 0 && !squares) count = std::min(count, divide_up(count, 32 * transform_run) * 32);
    p.shares[i] = Divisor::of(count);
    p.destination.strides[i] = axes[i].destination_stride;
    p.source.strides[i] = axes[i].source_stride;
    shares *= count;
  }
  const Launch shape = squares ? Launch{shares, transpose_units}
                               : Launch{divide_up(shares, transform_units), transform_units};
  launch(device_.function(cubedock_image_transform, (squares ? "square_" : "lines_") + mover),
         shape, p);
}

}  // namespace cubedock::gpu

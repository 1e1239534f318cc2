#include "transform.hpp"

#include "memory.hpp"

#include <algorithm>
#include <array>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t units = 128;
constexpr std::uint32_t elements_per_unit = 4;

/// The push constants of kernels/transform.comp.
struct TransformArguments {
  std::uint64_t destination, source;
  std::uint32_t count, rank;
  std::array<std::uint32_t, CUBEDOCK_MAX_RANK> shape, destination_strides, source_strides;
};
static_assert(sizeof(TransformArguments) <= max_argument_size);

/// The number of elements from the first one to the last.
std::uint64_t reach(const sdk::Transform& transform, const sdk::Strided& side) {
  std::uint64_t last = 0;
  for (std::uint64_t axis = 0; axis < transform.rank; ++axis) {
    last += (transform.shape[axis] - 1) * side.strides[axis];
  }
  return side.address.memory != nullptr ? last + 1 : 0;
}

/// Cuts the axis that reaches furthest.
std::array<sdk::Transform, 2> halves(const sdk::Transform& whole) {
  const auto weight = [&](std::uint64_t axis) {
    return (whole.shape[axis] - 1) *
           std::max(whole.destination.strides[axis], whole.source.strides[axis]);
  };
  std::uint64_t axis = 0;
  for (std::uint64_t other = 1; other < whole.rank; ++other) {
    if (weight(other) > weight(axis)) axis = other;
  }
  sdk::Transform first = whole;
  sdk::Transform second = whole;
  first.shape[axis] /= 2;
  second.shape[axis] -= first.shape[axis];
  for (sdk::Strided* side : {&second.destination, &second.source}) {
    side->address.offset += first.shape[axis] * side->strides[axis] * size_of(side->dtype);
  }
  return {first, second};
}

}  // namespace

void record_transform(CommandSink& sink, const Adapter& adapter, Pipelines& pipelines,
                      const sdk::Transform& transform) {
  const sdk::Strided& destination = transform.destination;
  const sdk::Strided& source = transform.source;
  const std::uint64_t written = reach(transform, destination);
  const std::uint64_t read = reach(transform, source);
  // The shader counts elements in 32 bits.
  if (std::max(written, read) > INT32_MAX) {
    for (const auto& half : halves(transform)) record_transform(sink, adapter, pipelines, half);
    return;
  }

  TransformArguments arguments{
      .destination = device_address(destination.address),
      .source = transform.is_fill() ? transform.fill_bits : device_address(source.address),
      .count = static_cast<std::uint32_t>(transform.element_count()),
      .rank = static_cast<std::uint32_t>(transform.rank)};
  std::ranges::copy(transform.shape, arguments.shape.begin());
  std::ranges::copy(destination.strides, arguments.destination_strides.begin());
  std::ranges::copy(source.strides, arguments.source_strides.begin());

  const DType source_type = transform.is_fill() ? destination.dtype : source.dtype;
  const std::array<std::uint32_t, 5> constants{
      units, elements_per_unit, static_cast<std::uint32_t>(destination.dtype),
      static_cast<std::uint32_t>(source_type), transform.is_fill()};
  const std::array accesses{
      Access{arguments.destination, written * size_of(destination.dtype), true},
      Access{device_address(source.address), read * size_of(source_type), false}};
  // Where the two sides run along different axes, each element takes a line of the cache.
  const Pass pass{pipelines.get("transform", constants),
                  divide_up(arguments.count, std::uint64_t{units} * elements_per_unit),
                  adapter.seconds_for_bytes(std::uint64_t{32} * arguments.count)};
  sink.run(pass, std::as_bytes(std::span{&arguments, 1}), accesses);
}

}  // namespace cubedock::vulkan

#include "execution/tensors/copy_kernels.hpp"

#include "execution/kernels/built_in.hpp"
#include "execution/kernels/kernel_launch.hpp"
#include "lang/trace/indexing.hpp"

#include <cubedock/lang/cube.hpp>

#include <algorithm>
#include <bit>
#include <vector>

namespace cubedock::detail {
namespace {

using Place = std::vector<lang::Operand>;

/// Along a row that is long enough, a unit takes so many elements, and no division finds them.
constexpr std::uint32_t run_count = 8, run_units = 64;

bool has_long_rows(const View& view) { return view.extents().back() >= run_count * run_units / 2; }

lang::LaunchOptions launch_over(const View& view, const DeviceInfo& device) {
  if (!has_long_rows(view)) return unit_for_each(view.element_count(), device);
  const std::uint64_t length = view.extents().back();
  const std::uint32_t units = std::min(run_units, max_units_of(device));
  return {{divide_up(length, std::uint64_t{run_count} * units), view.element_count() / length},
          {units}};
}

/// The indices of this unit's elements. Those past the end are out of bounds.
std::vector<Place> own_places(const lang::Tensor<>& tensor, bool in_runs) {
  const lang::Index first = in_runs ? lang::cube_pos(1) : lang::absolute_pos();
  const std::vector<lang::Index> index =
      lang::unravel(first, tensor, tensor.rank() - (in_runs ? 1 : 0));
  std::vector<Place> places(in_runs ? run_count : 1, Place(index.begin(), index.end()));
  for (std::uint32_t i = 0; in_runs && i < run_count; ++i) {
    const lang::Index start = lang::as_offset(lang::cube_pos(0) * run_count * lang::cube_size());
    places[i].emplace_back(start + lang::unit_pos() + i * lang::cube_size());
  }
  return places;
}

void copy_elements(const lang::Tensor<>& destination, const lang::Tensor<>& source, bool in_runs) {
  const std::vector<Place> places = own_places(destination, in_runs);
  std::vector<lang::Value<>> values;
  for (const Place& place : places) values.push_back(source.at(place));
  for (std::size_t i = 0; i < places.size(); ++i) {
    destination.at(places[i]) = saturating_cast(values[i], destination.dtype());
  }
}

void fill_elements(const lang::Tensor<>& destination, const lang::Value<>& value, bool in_runs) {
  for (const Place& place : own_places(destination, in_runs)) destination.at(place) = value;
}

/// A type of the same size in which any device's kernels move the bits as they are.
DType carrier_of(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::U8;
    case 4: return DType::U32;
    case 8: return DType::I64;
    default: return dtype;
  }
}

lang::Number number_in(DType carrier, std::uint64_t bits) {
  const auto half = static_cast<std::uint16_t>(bits);
  if (carrier == DType::F16) return double{std::bit_cast<Float16>(half)};
  if (carrier == DType::BF16) return double{std::bit_cast<BFloat16>(half)};
  return static_cast<std::int64_t>(bits);
}

}  // namespace

bool can_copy_by_kernel(const Driver& driver, DType destination, DType source) {
  if (destination == source) return has_kernels_for(driver, carrier_of(source));
  return has_kernels_for(driver, destination) && has_kernels_for(driver, source);
}

bool converts_sooner_by_kernel(const Driver& driver, const View& destination, const View& source) {
  return destination.dtype != source.dtype && driver.kernel_target &&
         driver.kernel_target->target == "x86_64" && has_long_rows(source) &&
         source.strides[source.rank - 1] == 1;
}

std::uint64_t copy_by_kernel(StreamState& stream, const CommandLabel& label, View destination,
                             View source) {
  if (destination.dtype == source.dtype)
    destination.dtype = source.dtype = carrier_of(source.dtype);
  KernelArguments arguments;
  arguments.add(destination);
  arguments.add(source);
  arguments.add(has_long_rows(destination));
  return launch(stream, built_in<copy_elements>("copy"),
                launch_over(destination, stream.driver().info), arguments, label);
}

std::uint64_t fill_by_kernel(StreamState& stream, const CommandLabel& label, View destination,
                             std::uint64_t bits) {
  destination.dtype = carrier_of(destination.dtype);
  KernelArguments arguments;
  arguments.add(destination);
  arguments.add(number_in(destination.dtype, bits), destination.dtype);
  arguments.add(has_long_rows(destination));
  return launch(stream, built_in<fill_elements>("fill"),
                launch_over(destination, stream.driver().info), arguments, label);
}

}  // namespace cubedock::detail

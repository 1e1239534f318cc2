#include "execution/tensors/copy_kernels.hpp"

#include "execution/kernels/built_in.hpp"
#include "execution/kernels/kernel_launch.hpp"
#include "lang/trace/indexing.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>

#include <bit>
#include <vector>

namespace cubedock::detail {
namespace {

/// Calls `visit` with the index of this unit's element, if there is one.
void at_own_element(const lang::Tensor<>& tensor,
                    const std::function<void(std::span<const lang::Operand>)>& visit) {
  lang::when(lang::absolute_pos() < tensor.size(), [&] {
    const std::vector<lang::Index> index = lang::unravel(lang::absolute_pos(), tensor);
    visit(std::vector<lang::Operand>(index.begin(), index.end()));
  });
}

void copy_elements(const lang::Tensor<>& destination, const lang::Tensor<>& source) {
  at_own_element(destination, [&](std::span<const lang::Operand> index) {
    destination.at(index) = saturating_cast(source.at(index), destination.dtype());
  });
}

void fill_elements(const lang::Tensor<>& destination, const lang::Value<>& value) {
  at_own_element(destination,
                 [&](std::span<const lang::Operand> index) { destination.at(index) = value; });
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

std::uint64_t copy_by_kernel(StreamState& stream, const CommandLabel& label, View destination,
                             View source) {
  if (destination.dtype == source.dtype)
    destination.dtype = source.dtype = carrier_of(source.dtype);
  KernelArguments arguments;
  arguments.add(destination);
  arguments.add(source);
  return launch(stream, built_in<copy_elements>("copy", {.check_bounds = false}),
                unit_for_each(destination.element_count(), stream.driver().info), arguments, label);
}

std::uint64_t fill_by_kernel(StreamState& stream, const CommandLabel& label, View destination,
                             std::uint64_t bits) {
  destination.dtype = carrier_of(destination.dtype);
  KernelArguments arguments;
  arguments.add(destination);
  arguments.add(number_in(destination.dtype, bits), destination.dtype);
  return launch(stream, built_in<fill_elements>("fill", {.check_bounds = false}),
                unit_for_each(destination.element_count(), stream.driver().info), arguments, label);
}

}  // namespace cubedock::detail

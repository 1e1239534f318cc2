// The library's own kernels in the language.
#pragma once

#include "loader/driver.hpp"
#include "support/arithmetic.hpp"

#include <cubedock/lang/kernel.hpp>

#include <algorithm>
#include <memory>

namespace cubedock::detail {

using SharedDefinition = std::shared_ptr<const lang::Definition>;

/// The kernel that a function defines. It is never destroyed, since a static destructor may call.
template <auto Function>
[[nodiscard]] const SharedDefinition& built_in(const char* name, lang::KernelOptions options = {},
                                               lang::Where where = lang::Where::current()) {
  static const auto& definition = *new SharedDefinition{std::make_shared<const lang::Definition>(
      lang::detail::define(name, std::function{Function}, options, where))};
  return definition;
}

[[nodiscard]] inline std::uint32_t max_units_of(const DeviceInfo& device) {
  const std::uint64_t units = device.max_units_per_cube != 0 ? device.max_units_per_cube : 1024;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(units, device.max_cube_size.x));
}

/// A launch in which `lang::absolute_pos()` counts to at least `count`.
[[nodiscard]] inline lang::LaunchOptions unit_for_each(std::uint64_t count,
                                                       const DeviceInfo& device) {
  const std::uint32_t units = std::min(256U, max_units_of(device));
  return {.cube_count = {divide_up(count, std::uint64_t{units})}, .cube_size = {units}};
}

/// Whether the device runs kernels of the language that compute in this type.
[[nodiscard]] inline bool has_kernels_for(const Driver& driver, DType dtype) {
  return driver.kernel_target && driver.modules &&
         (dtype != DType::F64 || driver.kernel_target->has(kernel_f64));
}

}  // namespace cubedock::detail

// What a backend whose kernel target is "spirv" and the host agree on.
//
// The code is SPIR-V 1.5 for Vulkan. All its arguments are push constants, with a buffer as its
// device address. It needs `shaderInt64`, and 8-bit and 16-bit storage in buffers. If it has the
// capability GroupNonUniform, its subgroups must have the target's plane size, unless that is 1,
// and must be full where the cube's size is a multiple of that.
#pragma once

#include <cstdint>
#include <string_view>

namespace cubedock::sdk {

/// The bits of `KernelTarget::level`: what else the device has.
enum SpirvLevel : std::uint32_t {
  /// Each of these execution modes has three bits, for floats of 16, 32 and 64 bits.
  spirv_keeps_infinities = 1U << 0,  ///< SignedZeroInfNanPreserve
  spirv_keeps_subnormals = 1U << 3,  ///< DenormPreserve
  spirv_rounds_to_even = 1U << 6,    ///< RoundingModeRTE

  spirv_int8 = 1U << 9,
  spirv_int16 = 1U << 10,
  spirv_float16 = 1U << 11,
  spirv_memory_model = 1U << 12,   ///< Vulkan's. Tiles need it.
  spirv_reconvergence = 1U << 13,  ///< SPV_KHR_maximal_reconvergence
  /// Quotients, and square roots, are correctly rounded where they have NoContraction.
  spirv_exact_division = 1U << 14,
  spirv_exact_roots = 1U << 15,
  /// A fault: where a plane's units agree on an address, the driver loads from it even if none of
  /// them takes the branch.
  spirv_loads_eagerly = 1U << 16,
  /// A plane's units are the lanes of one thread, so they need no barrier to wait for each other.
  spirv_lockstep = 1U << 17,
  /// A fault: where the driver finds an operand of a quotient to be zero, it gives any value.
  spirv_folds_quotients = 1U << 18,
};

/// The bit of one of the execution modes for floats of so many bits.
constexpr std::uint32_t for_width(SpirvLevel mode, std::uint32_t width) {
  return mode << width / 32;
}

/// The code has an OpSourceExtension with this text, which tells it from a user's own.
inline constexpr std::string_view spirv_language_mark = "cubedock.kernel_language";

}  // namespace cubedock::sdk

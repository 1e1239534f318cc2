#include "driver/kernel_target.hpp"

#include "driver/vendors.hpp"

#include <cubedock/sdk/spirv.hpp>

#include <algorithm>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t language_tile_side = 16;

constexpr std::uint32_t bit_if(bool is_present, std::uint32_t bit) { return is_present ? bit : 0; }

/// 1 unless every cube can be held to planes of the usual size, which trade values.
std::uint32_t dependable_plane_size(const Survey& survey) {
  constexpr VkSubgroupFeatureFlags trades =
      VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const std::uint32_t size = survey.v11.subgroupSize;
  const bool can_pin = (survey.v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                       std::uint64_t{size} * survey.v13.maxComputeWorkgroupSubgroups >=
                           survey.core.properties.limits.maxComputeWorkGroupInvocations;
  const bool is_dependable = size <= 64 && survey.features.v13.computeFullSubgroups != VK_FALSE &&
                             (survey.v11.subgroupSupportedOperations & trades) == trades &&
                             (can_pin || survey.v13.minSubgroupSize == survey.v13.maxSubgroupSize);
  return is_dependable ? size : 1;
}

std::uint32_t rounding_bits(const VkPhysicalDeviceVulkan12Properties& has) {
  const auto bit = [](VkBool32 is_present, std::uint32_t width) {
    return bit_if(is_present, for_width(sdk::spirv_rounds_to_even, width));
  };
  // Some devices have one switch for several widths, which only forbids modes that differ.
  return bit(has.shaderRoundingModeRTEFloat16, 16) | bit(has.shaderRoundingModeRTEFloat32, 32) |
         bit(has.shaderRoundingModeRTEFloat64, 64);
}

std::uint32_t spirv_level(const Adapter& adapter, const Survey& survey) {
  const Features& has = survey.features;
  std::uint32_t level =
      rounding_bits(survey.v12) | bit_if(has.v12.shaderInt8, sdk::spirv_int8) |
      bit_if(has.core.features.shaderInt16, sdk::spirv_int16) |
      bit_if(has.v12.shaderFloat16, sdk::spirv_float16) |
      bit_if(has.v12.vulkanMemoryModel, sdk::spirv_memory_model) |
      bit_if(has.reconvergence.shaderMaximalReconvergence, sdk::spirv_reconvergence) |
      spirv_habits(survey.v12);
  for (const auto& [control, width] : adapter.float_modes) {
    const bool is_of_subnormals = control.mode == spirv::keep_subnormals.mode;
    level |= for_width(is_of_subnormals ? sdk::spirv_keeps_subnormals : sdk::spirv_keeps_infinities,
                       width);
  }
  return level;
}

/// As a shape of its own, or as a multiple of one where the sides are flexible. lavapipe has only
/// the latter, and takes minutes to compile a kernel of them.
bool multiplies_tiles(const Adapter& adapter, const Survey& survey, DType input) {
  const bool is_flexible =
      survey.features.matrix2.cooperativeMatrixFlexibleDimensions != VK_FALSE &&
      adapter.info.kind != DeviceKind::Software;
  const auto fits = [&](std::uint32_t side) {
    return is_flexible ? language_tile_side % side == 0 : side == language_tile_side;
  };
  return std::ranges::any_of(adapter.plane_matrices, [&](const MatrixShape& shape) {
    return shape.input == input && fits(shape.m) && fits(shape.n) && fits(shape.k);
  });
}

}  // namespace

KernelTarget describe_kernel_target(const Adapter& adapter, const Survey& survey) {
  const Features& has = survey.features;
  const std::uint32_t plane_size = dependable_plane_size(survey);
  const bool has_tiles = plane_size != 1 && multiplies_tiles(adapter, survey, DType::F16);
  return {.target = "spirv",
          .format = "spirv",
          .level = spirv_level(adapter, survey),
          .plane_size = plane_size,
          .features = bit_if(adapter.has_f64, kernel_f64) |
                      bit_if(has.v12.shaderBufferInt64Atomics && has.v12.shaderSharedInt64Atomics,
                             kernel_i64_atomics) |
                      bit_if(has.atomics.shaderBufferFloat32AtomicAdd &&
                                 has.atomics.shaderSharedFloat32AtomicAdd,
                             kernel_f32_atomic_add) |
                      bit_if(has.v13.shaderIntegerDotProduct, kernel_packed_dot) |
                      bit_if(has_close_exp2(survey.core.properties), kernel_quick_exp2) |
                      bit_if(has_tiles, kernel_f16_tiles) |
                      bit_if(has_tiles && multiplies_tiles(adapter, survey, DType::BF16),
                             kernel_bf16_tiles),
          .max_argument_size = adapter.limits.maxPushConstantsSize};
}

}  // namespace cubedock::vulkan

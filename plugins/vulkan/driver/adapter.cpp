#include "driver/adapter.hpp"

#include "driver/instance.hpp"
#include "driver/kernel_target.hpp"
#include "driver/survey.hpp"
#include "driver/vendors.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <utility>

namespace cubedock::vulkan {
namespace {

void require(bool present, const char* what) {
  if (!present) throw Error(ErrorCode::Unavailable, std::string{"lacks "} + what);
}

/// A family without graphics competes less with the display, unless it costs a capability.
QueueFamily choose_family(VkPhysicalDevice device) {
  const auto families =
      enumerate(VkQueueFamilyProperties{}, vkGetPhysicalDeviceQueueFamilyProperties, device);
  const auto best = std::ranges::max_element(families, {}, [](const auto& family) {
    const auto has = [&](VkQueueFlags flag) { return (family.queueFlags & flag) != 0; };
    return std::array{has(VK_QUEUE_COMPUTE_BIT), family.timestampValidBits != 0,
                      has(VK_QUEUE_SPARSE_BINDING_BIT), !has(VK_QUEUE_GRAPHICS_BIT)};
  });
  require(best != families.end() && (best->queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
          "a compute queue");
  return {static_cast<std::uint32_t>(best - families.begin()), *best};
}

/// `own` if it can bind sparse memory. RADV has a family that does nothing else.
std::optional<std::uint32_t> find_binding_family(VkPhysicalDevice device, std::uint32_t own) {
  const auto families =
      enumerate(VkQueueFamilyProperties{}, vkGetPhysicalDeviceQueueFamilyProperties, device);
  const auto binds = [](const VkQueueFamilyProperties& family) {
    return (family.queueFlags & VK_QUEUE_SPARSE_BINDING_BIT) != 0;
  };
  if (binds(families[own])) return own;
  const auto other = std::ranges::find_if(families, binds);
  if (other == families.end()) return std::nullopt;
  return static_cast<std::uint32_t>(other - families.begin());
}

DeviceInfo describe(const Survey& survey, const VkPhysicalDeviceMemoryProperties& memory) {
  const VkPhysicalDeviceProperties& properties = survey.core.properties;
  const VkPhysicalDeviceLimits& limits = properties.limits;
  DeviceInfo info{
      .name = properties.deviceName,
      .driver = std::string{survey.v12.driverName} + " " + survey.v12.driverInfo,
      .kind = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceKind::Software
              : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                  ? DeviceKind::Discrete
                  : DeviceKind::Integrated,
      .plane_size = survey.v11.subgroupSize,
      .max_allocation_size = survey.v11.maxMemoryAllocationSize,
      .alignment = 256,
      .max_cube_count = {limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1],
                         limits.maxComputeWorkGroupCount[2]},
      .max_units_per_cube = limits.maxComputeWorkGroupInvocations,
      .max_shared_memory_size = limits.maxComputeSharedMemorySize,
      .max_cube_size = {limits.maxComputeWorkGroupSize[0], limits.maxComputeWorkGroupSize[1],
                        limits.maxComputeWorkGroupSize[2]}};
  if (survey.v13.maxBufferSize != 0) {
    info.max_allocation_size = std::min(info.max_allocation_size, survey.v13.maxBufferSize);
  }
  info.max_allocation_size -= info.max_allocation_size % info.alignment;
  for (std::uint32_t i = 0; i < memory.memoryHeapCount; ++i) {
    if ((memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    info.memory_size = std::max(info.memory_size, memory.memoryHeaps[i].size);
  }
  return info;
}

bool has_unified_type(const DeviceInfo& info, const VkPhysicalDeviceMemoryProperties& memory) {
  const auto is_unified = [&](const VkMemoryType& type) {
    return (type.propertyFlags & unified_memory) == unified_memory &&
           memory.memoryHeaps[type.heapIndex].size == info.memory_size;
  };
  return info.kind != DeviceKind::Discrete &&
         std::any_of(memory.memoryTypes, memory.memoryTypes + memory.memoryTypeCount, is_unified);
}

std::vector<spirv::FloatMode> find_float_modes(const VkPhysicalDeviceVulkan12Properties& has) {
  std::vector<spirv::FloatMode> modes;
  const auto add = [&](spirv::FloatControl control, const std::array<VkBool32, 3>& by_width) {
    for (std::uint32_t i = 0; i < by_width.size(); ++i) {
      if (by_width[i] != VK_FALSE) modes.push_back({control, 16U << i});
    }
  };
  add(spirv::keep_infinities,
      {has.shaderSignedZeroInfNanPreserveFloat16, has.shaderSignedZeroInfNanPreserveFloat32,
       has.shaderSignedZeroInfNanPreserveFloat64});

  std::array keeps{has.shaderDenormPreserveFloat16, has.shaderDenormPreserveFloat32,
                   has.shaderDenormPreserveFloat64};
  // A device may have one switch for several widths.
  if (has.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) {
    keeps[0] = keeps[2] = keeps[0] & keeps[2];
  }
  if (has.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) {
    keeps.fill(keeps[0] & keeps[1]);
  }
  add(spirv::keep_subnormals, keeps);
  return modes;
}

/// The input type of a listed multiply-add, if it is one that the shaders use.
template <class Listed>
std::optional<DType> input_of(const Listed& listed, const Features& features) {
  if (listed.AType != listed.BType || listed.CType != listed.ResultType ||
      listed.saturatingAccumulation) {
    return std::nullopt;
  }
  const auto is = [&](VkComponentTypeKHR input, VkComponentTypeKHR sum) {
    return listed.AType == input && listed.CType == sum;
  };
  if (is(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR)) return DType::F16;
  if (is(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR)) return DType::I8;
  if (is(VK_COMPONENT_TYPE_BFLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR) &&
      features.bf16.shaderBFloat16CooperativeMatrix) {
    return DType::BF16;
  }
  return std::nullopt;
}

std::vector<MatrixShape> find_plane_matrices(const Instance& instance, VkPhysicalDevice device,
                                             const Survey& survey) {
  const Features& features = survey.features;
  if (!features.matrix.cooperativeMatrix || !features.v12.shaderFloat16 ||
      !features.v12.shaderInt8 || !survey.v12.shaderRoundingModeRTEFloat16 ||
      !features.v12.vulkanMemoryModelDeviceScope || !features.v13.subgroupSizeControl ||
      (survey.v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 ||
      emulates_matrices(survey.core.properties, survey.v12, survey.v13)) {
    return {};
  }
  const auto query = instance.find<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  const VkCooperativeMatrixPropertiesKHR blank{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  std::vector<MatrixShape> shapes;
  for (const auto& listed : enumerate(blank, query, device)) {
    const auto input = input_of(listed, features);
    if (!input || listed.scope != VK_SCOPE_SUBGROUP_KHR) continue;
    shapes.push_back({*input, listed.MSize, listed.NSize, listed.KSize, survey.v11.subgroupSize});
  }
  return shapes;
}

CubeMatrices find_cube_matrices(const Instance& instance, VkPhysicalDevice device,
                                const Survey& survey) {
  const auto& bits = survey.features.matrix2;
  if (!bits.cooperativeMatrixWorkgroupScope || !bits.cooperativeMatrixFlexibleDimensions ||
      !bits.cooperativeMatrixTensorAddressing || !bits.cooperativeMatrixPerElementOperations) {
    return {};
  }
  const auto query =
      instance.find<PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV>(
          "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV");
  const VkCooperativeMatrixFlexibleDimensionsPropertiesNV blank{
      VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV};
  CubeMatrices found{{},
                     survey.matrix2.cooperativeMatrixFlexibleDimensionsMaxDimension,
                     survey.matrix2.cooperativeMatrixWorkgroupScopeReservedSharedMemory};
  for (const auto& listed : enumerate(blank, query, device)) {
    const auto input = input_of(listed, survey.features);
    if (!input || listed.scope != VK_SCOPE_WORKGROUP_KHR) continue;
    found.shapes.push_back({*input, listed.MGranularity, listed.NGranularity, listed.KGranularity,
                            listed.workgroupInvocations});
  }
  return found;
}

}  // namespace

Adapter::Adapter(const Instance& instance, VkPhysicalDevice device, bool may_unify)
    : instance(instance.get()), handle(device) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(device, &properties);
  require(properties.apiVersion >= VK_API_VERSION_1_2, "Vulkan 1.2");
  version = properties.apiVersion >= VK_API_VERSION_1_3 ? VK_API_VERSION_1_3 : VK_API_VERSION_1_2;
  const Survey survey{device};
  const Features& features = survey.features;
  require(features.v12.timelineSemaphore, "timelineSemaphore");
  require(features.v12.hostQueryReset, "hostQueryReset");
  require(features.v12.bufferDeviceAddress, "bufferDeviceAddress");
  require(features.core.features.shaderInt64, "shaderInt64");
  require(features.v11.storageBuffer16BitAccess, "storageBuffer16BitAccess");
  require(features.v12.storageBuffer8BitAccess, "storageBuffer8BitAccess");

  vkGetPhysicalDeviceMemoryProperties(device, &memory);
  info = describe(survey, memory);
  limits = survey.core.properties.limits;
  family = choose_family(device);
  has_f64 = features.core.features.shaderFloat64 != VK_FALSE;
  float_modes = find_float_modes(survey.v12);
  missing_features = features.missing();
  is_unified = may_unify && has_unified_type(info, memory);
  // The host cannot map a sparse buffer.
  if (!is_unified && features.core.features.sparseResidencyBuffer) {
    binding_family = find_binding_family(device, family.index);
  }
  if (binding_family) {
    // A driver may name its whole address space, and lose the device to a buffer that takes it.
    max_sparse_size = std::min({limits.sparseAddressSpaceSize, std::bit_ceil(info.memory_size),
                                std::max(survey.v13.maxBufferSize, info.max_allocation_size)});
  }
  max_planes_per_cube = survey.v13.maxComputeWorkgroupSubgroups;
  plane_matrices = find_plane_matrices(instance, device, survey);
  if (!plane_matrices.empty()) cube_matrices = find_cube_matrices(instance, device, survey);
  // Only two vendors' extensions give the count.
  const std::uint32_t known = survey.nvidia.shaderSMCount + survey.amd.activeComputeUnitCount;
  info.multiprocessor_count =
      known != 0 ? known : guess_multiprocessors(properties, !plane_matrices.empty());
  f64_margin = vulkan::f64_margin(properties);
  kernel_target = describe_kernel_target(*this, survey);
  has_several_plane_sizes = survey.v13.minSubgroupSize != survey.v13.maxSubgroupSize;
  is_old_lavapipe = vulkan::is_old_lavapipe(survey.v12);
}

}  // namespace cubedock::vulkan

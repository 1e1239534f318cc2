#include "driver/vendors.hpp"

#include <cubedock/sdk/spirv.hpp>

#include <cstdlib>
#include <string_view>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t amd = 0x1002, intel = 0x8086, nvidia = 0x10de;

}  // namespace

// Up to 25.0 at least, Mesa lists matrices for every Intel GPU since Skylake. Its compiler has the
// instruction for them only on Alchemist, on Arrow Lake H, and from Xe2 on.
bool emulates_matrices(const VkPhysicalDeviceProperties& device,
                       const VkPhysicalDeviceVulkan12Properties& v12,
                       const VkPhysicalDeviceVulkan13Properties& v13) {
  if (v12.driverID != VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA) return false;
  const std::uint32_t id = device.deviceID;
  const bool is_alchemist = id >> 8 == 0x56;
  const bool is_arrow_lake_h = id == 0x7d51 || id == 0x7dd1;
  const bool is_xe2_or_later = v13.minSubgroupSize >= 16;
  return !is_alchemist && !is_arrow_lake_h && !is_xe2_or_later;
}

std::uint32_t guess_multiprocessors(const VkPhysicalDeviceProperties& device,
                                    bool has_matrix_units) {
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) return 1;
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 32;
  // Intel calls its larger ones Iris or Arc. Most of the rest have 24 or 32 units of 8 lanes.
  const std::string_view name = device.deviceName;
  const bool is_large = has_matrix_units || name.find("Iris") != std::string_view::npos ||
                        name.find("Arc") != std::string_view::npos;
  return device.vendorID == intel && !is_large ? 2 : 8;
}

// Estimates take f64 to run at half the rate of f32, as on a card for data centres. Others run it
// at as little as a 32nd of that. NVIDIA's driver can interrupt a long dispatch, and so needs no
// margin.
double f64_margin(const VkPhysicalDeviceProperties& device) {
  return device.vendorID == nvidia || device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 1 : 16;
}

bool has_close_exp2(const VkPhysicalDeviceProperties& device) {
  return device.vendorID == nvidia || device.vendorID == amd;
}

std::uint32_t spirv_habits(const VkPhysicalDeviceVulkan12Properties& v12) {
  // Under the language's modes, it compiles a quotient as CUDA's `div.rn`.
  if (v12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY) return sdk::spirv_exact_division;
  if (v12.driverID != VK_DRIVER_ID_MESA_LLVMPIPE) return 0;
  // It divides with the processor's instructions. In Mesa 26.2, an eager load from outside a buffer
  // ends the process, a plane's barrier that the other planes skip may end that plane, and x / 0
  // is wrong where the zero is known.
  return sdk::spirv_exact_division | sdk::spirv_exact_roots | sdk::spirv_loads_eagerly |
         sdk::spirv_lockstep | sdk::spirv_folds_quotients;
}

// It gives its releases only as text, such as "Mesa 22.3.6 (LLVM 15.0.6)".
bool is_old_lavapipe(const VkPhysicalDeviceVulkan12Properties& v12) {
  const std::string_view text = v12.driverInfo;
  const auto is_before = [&](std::string_view name, long release) {
    const std::size_t at = text.find(name);
    return at != std::string_view::npos &&
           std::strtol(&v12.driverInfo[at + name.size()], nullptr, 10) < release;
  };
  return v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
         (is_before("Mesa ", 25) || is_before("LLVM ", 16));
}

}  // namespace cubedock::vulkan

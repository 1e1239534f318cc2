#include "driver/instance.hpp"

#include <array>
#include <string>

namespace cubedock::vulkan {
namespace {

constexpr const char* validation_layer = "VK_LAYER_KHRONOS_validation";

VkBool32 log_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                     VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                     const VkDebugUtilsMessengerCallbackDataEXT* data, void* host) {
  static_cast<const sdk::Host*>(host)->log(LogLevel::Error,
                                           std::string{"Vulkan validation: "} + data->pMessage);
  return VK_FALSE;
}

}  // namespace

Instance::Instance(sdk::Host host, bool validation) : host_(host) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "cubedock",
                                      .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};

  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                              VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  VkValidationFeaturesEXT features{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                   .enabledValidationFeatureCount = 1,
                                   .pEnabledValidationFeatures = &synchronization};
  if (validation) {
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &validation_layer;
    info.enabledExtensionCount = extensions.size();
    info.ppEnabledExtensionNames = extensions.data();
    chain(info, features);
  }

  const VkResult result = vkCreateInstance(&info, nullptr, &instance_);
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    throw Error(ErrorCode::Unavailable,
                "the validation layer is not installed, or VK_LAYER_PATH does not lead to it");
  }
  check(result, "create an instance");
  if (!validation) return;

  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = log_message,
      .pUserData = &host_};
  const VkResult listening = find<PFN_vkCreateDebugUtilsMessengerEXT>(
      "vkCreateDebugUtilsMessengerEXT")(instance_, &messenger, nullptr, &messenger_);
  if (listening != VK_SUCCESS) vkDestroyInstance(instance_, nullptr);
  check(listening, "listen to the validation layer");
}

Instance::~Instance() {
  if (messenger_ != VK_NULL_HANDLE) {
    find<PFN_vkDestroyDebugUtilsMessengerEXT>("vkDestroyDebugUtilsMessengerEXT")(
        instance_, messenger_, nullptr);
  }
  vkDestroyInstance(instance_, nullptr);
}

}  // namespace cubedock::vulkan

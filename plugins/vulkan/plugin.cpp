#include "device.hpp"
#include "driver/adapter.hpp"
#include "driver/instance.hpp"

#include <cubedock/plugin.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace cubedock::vulkan {
namespace {

struct Options {
  explicit Options(const Parameters& given)
      : validation(sdk::find_flag(given, "validation").value_or(false)),
        unified_memory(sdk::find_flag(given, "unified_memory").value_or(true)) {
    sdk::check_option_names(given, {"validation", "unified_memory"});
  }

  bool validation, unified_memory;
};

class Backend final : public sdk::Backend {
 public:
  Backend(sdk::Host host, const Parameters& options)
      : options_(options), instance_(host, options_.validation) {
    std::string reasons;
    for (VkPhysicalDevice device :
         enumerate(VkPhysicalDevice{}, vkEnumeratePhysicalDevices, instance_.get())) {
      try {
        adapters_.emplace_back(instance_, device, options_.unified_memory);
      } catch (const Error& refusal) {
        VkPhysicalDeviceProperties properties{};
        vkGetPhysicalDeviceProperties(device, &properties);
        const std::string reason = std::string{properties.deviceName} + " " + refusal.what();
        host.log(LogLevel::Info, reason);
        reasons.append(reasons.empty() ? ": " : "; ").append(reason);
      }
    }
    if (adapters_.empty()) throw Error(ErrorCode::Unavailable, "no usable Vulkan device" + reasons);
    std::ranges::stable_sort(adapters_, {}, [](const Adapter& a) { return a.info.kind; });
  }

  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> infos;
    for (const Adapter& adapter : adapters_) infos.push_back(adapter.info);
    return infos;
  }

  std::unique_ptr<sdk::Device> open(std::uint64_t index) override {
    return std::make_unique<Device>(adapters_.at(index));
  }

 private:
  Options options_;
  Instance instance_;
  std::vector<Adapter> adapters_;
};

}  // namespace
}  // namespace cubedock::vulkan

CUBEDOCK_PLUGIN(cubedock::vulkan::Backend, .name = "vulkan", .version = CUBEDOCK_VERSION,
                .priority = 200)

#include "adapter.hpp"
#include "device.hpp"
#include "instance.hpp"

#include <cubedock/plugin.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace cubedock::vulkan {
namespace {

bool wants_validation(const Parameters& options) {
  sdk::check_option_names(options, {"validation"});
  return sdk::find_flag(options, "validation").value_or(false);
}

class Backend final : public sdk::Backend {
 public:
  Backend(sdk::Host host, const Parameters& options) : instance_(host, wants_validation(options)) {
    std::string reasons;
    for (VkPhysicalDevice device :
         enumerate(VkPhysicalDevice{}, vkEnumeratePhysicalDevices, instance_.get())) {
      try {
        adapters_.emplace_back(instance_, device);
      } catch (const Error& refusal) {
        host.log(LogLevel::Info, refusal.what());
        reasons.append(reasons.empty() ? ": " : "; ").append(refusal.what());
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
  Instance instance_;
  std::vector<Adapter> adapters_;
};

}  // namespace
}  // namespace cubedock::vulkan

CUBEDOCK_PLUGIN(cubedock::vulkan::Backend, .name = "vulkan", .version = CUBEDOCK_VERSION,
                .priority = 200)

#include "cpu/device.hpp"

#include <cubedock/plugin.hpp>

namespace cubedock::cpu {
namespace {

constexpr std::uint64_t max_threads = 1024;

class Backend final : public sdk::Backend {
 public:
  Backend(sdk::Host /*host*/, const Parameters& options) {
    sdk::check_option_names(options, {"threads"});
    const auto threads = sdk::find_integer(options, "threads", 1, max_threads);
    info_ = describe_processor(threads.value_or(Arena::available_threads()));
  }

  std::vector<DeviceInfo> devices() override { return {info_}; }

  std::unique_ptr<sdk::Device> open(std::uint64_t /*index*/) override {
    return std::make_unique<Device>(info_);
  }

 private:
  DeviceInfo info_;
};

}  // namespace
}  // namespace cubedock::cpu

CUBEDOCK_PLUGIN(cubedock::cpu::Backend, .name = "cpu", .version = CUBEDOCK_VERSION, .priority = 100)

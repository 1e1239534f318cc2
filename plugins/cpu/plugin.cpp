#include "cpu/cgroup.hpp"
#include "cpu/device.hpp"

#include <cubedock/plugin.hpp>

#include <algorithm>

namespace cubedock::cpu {
namespace {

Processor configure(const Parameters& options) {
  sdk::check_option_names(options, {"threads", "max_vector_bits"});
  const auto threads = sdk::find_integer(options, "threads", 1, 1024);
  const auto doublings = sdk::find_word(options, "max_vector_bits", {"128", "256", "512"});
  // Threads beyond a quota use it up early in each period, and then all of them stand still.
  const auto usual =
      std::min<std::uint64_t>(Arena::available_threads(), read_cgroup_limits().threads);
  return inspect_processor(threads.value_or(usual), 128U << doublings.value_or(2));
}

class Backend final : public sdk::Backend {
 public:
  Backend(sdk::Host /*host*/, const Parameters& options)
      : processor_(configure(options)), info_(describe(processor_)) {}

  std::vector<DeviceInfo> devices() override { return {info_}; }

  std::unique_ptr<sdk::Device> open(std::uint64_t /*index*/) override {
    return std::make_unique<Device>(processor_, info_.memory_size);
  }

 private:
  Processor processor_;
  DeviceInfo info_;
};

}  // namespace
}  // namespace cubedock::cpu

CUBEDOCK_PLUGIN(cubedock::cpu::Backend, .name = "cpu", .version = CUBEDOCK_VERSION, .priority = 100)

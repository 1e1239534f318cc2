#include "bench/nvidia_card.hpp"

#include <dlfcn.h>

#include <array>

namespace cubedock::tool {
namespace {

constexpr int nvml_multiprocessor_clock = 1;

/// The tool is built without NVIDIA's headers, so the arguments' types give the signature.
template <class... Arguments>
bool call(void* library, const char* name, Arguments... arguments) {
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

std::optional<int> find_card(void* cuda, const PeerDevice& wanted) {
  int count = 0;
  if (!call(cuda, "cuInit", 0U) || !call(cuda, "cuDeviceGetCount", &count)) return {};
  for (int step = 0; step < count; ++step) {
    int card = 0;
    std::array<char, 256> name{};
    if (call(cuda, "cuDeviceGet", &card, (static_cast<int>(wanted.index) + step) % count) &&
        call(cuda, "cuDeviceGetName", name.data(), static_cast<int>(name.size()), card) &&
        wanted.name == name.data()) {
      return card;
    }
  }
  return {};
}

}  // namespace

NvidiaCard::NvidiaCard(const PeerDevice& device) {
  if (device.name.find("NVIDIA") == std::string::npos) return;
  void* const cuda = dlopen("libcuda.so.1", RTLD_NOW);
  const std::optional<int> card = find_card(cuda, device);
  void* context = nullptr;
  if (!card || !call(cuda, "cuDevicePrimaryCtxRetain", &context, *card)) return;
  context_.reset(context, [=](void*) { call(cuda, "cuDevicePrimaryCtxRelease_v2", *card); });

  void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  std::array<char, 32> bus{};
  if (!call(cuda, "cuDeviceGetPCIBusId", bus.data(), static_cast<int>(bus.size()), *card) ||
      !call(nvml, "nvmlInit_v2")) {
    return;
  }
  void* monitor = nullptr;
  if (call(nvml, "nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &monitor)) {
    read_clock_ = reinterpret_cast<decltype(read_clock_)>(dlsym(nvml, "nvmlDeviceGetClockInfo"));
  }
  monitor_.reset(monitor, [=](void*) { call(nvml, "nvmlShutdown"); });
}

std::optional<unsigned> NvidiaCard::clock_megahertz() const {
  unsigned clock = 0;
  if (read_clock_ == nullptr ||
      read_clock_(monitor_.get(), nvml_multiprocessor_clock, &clock) != 0) {
    return {};
  }
  return clock;
}

}  // namespace cubedock::tool

// The backend of either vendor.
#pragma once

#include "cuda_hip/driver.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstdint>
#include <memory>
#include <vector>

namespace cubedock::gpu {

/// `DeviceType` derives from `ExportedDevice`, and is constructed like it.
template <class DeviceType>
class Backend final : public sdk::Backend {
 public:
  Backend(sdk::Host /*host*/, const Parameters& options)
      : driver_(options), figures_(driver_.start()) {}

  [[nodiscard]] std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> infos;
    for (const DeviceFigures& figures : figures_) infos.push_back(figures.info);
    return infos;
  }

  [[nodiscard]] std::unique_ptr<sdk::Device> open(std::uint64_t index) override {
    return std::make_unique<DeviceType>(driver_, figures_.at(index));
  }

 private:
  Driver driver_;
  std::vector<DeviceFigures> figures_;
};

}  // namespace cubedock::gpu

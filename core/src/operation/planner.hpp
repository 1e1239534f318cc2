#pragma once

#include "operation/call_cache.hpp"
#include "operation/selector.hpp"

#include <memory>

namespace cubedock::detail {

/// The way from a call of any operation to a launch on one device. Any thread may call it.
class Planner {
 public:
  Planner(const DeviceContext& device, const BackendConfig& config)
      : selector(device, config), device_(device) {}

  /// Checks the call, looks up its plan, orders it and launches it.
  void run(StreamState& stream, const Call& call);

  /// Makes every check that does not depend on a kernel.
  Lowering check(const Call& call) const;
  [[nodiscard]] KernelSelection explain(const Call& call);
  [[nodiscard]] KernelSelection tune(const std::shared_ptr<DeviceContext>& device,
                                     const Call& call);

  Selector selector;

 private:
  [[nodiscard]] std::shared_ptr<const PreparedCall> look_up(const StreamState& stream,
                                                            const Call& call,
                                                            Preference preference);
  [[nodiscard]] PreparedCall prepare(const std::shared_ptr<DeviceContext>& device, const Call& call,
                                     Preference preference);
  [[nodiscard]] Choice choose_or_tune(const std::shared_ptr<DeviceContext>& device,
                                      const Call& call,
                                      const std::shared_ptr<const Problem>& problem);

  const DeviceContext& device_;
  CallCache calls_;
};

}  // namespace cubedock::detail

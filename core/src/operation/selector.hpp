#pragma once

#include "operation/kernel_set.hpp"
#include "operation/tuning/tuning_cache.hpp"

#include <cubedock/config.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::detail {

struct Choice {
  /// The chosen one, then those that may take its place where its scratch memory does not fit.
  std::vector<KernelVariant> variants;
  std::string reason;
  /// The cost model chose only because the problem has yet to be tuned.
  bool awaits_tuning = false;
  /// The cost model chose among `variants` alone, which are those that some params allow.
  bool is_narrowed = false;
};

/// Chooses the variants that one device runs. Any thread may call it.
class Selector {
 public:
  Selector(const DeviceContext& device, const BackendConfig& config);

  [[nodiscard]] const KernelSet& kernels(const Operation& operation);
  [[nodiscard]] const OperationConfig& config(const Operation& operation) const;

  /// By the call's request, else a rule, a tuned result or the cost model. It runs nothing.
  [[nodiscard]] Choice choose(const Call& call, const Problem& problem);
  /// Times the likely variants, and keeps the winner in the tuning cache.
  [[nodiscard]] Choice tune(const std::shared_ptr<DeviceContext>& device,
                            const std::shared_ptr<const Problem>& problem);

 private:
  [[nodiscard]] std::optional<Choice> choose_by_rule(const Problem& problem);
  [[nodiscard]] std::optional<Choice> choose_as_tuned(const Problem& problem);

  const DeviceContext& device_;
  const OperationConfigs sections_;
  TuningCache tuning_cache_;
  std::mutex tuning_mutex_;  ///< Timings taken side by side would spoil each other.
  std::mutex kernels_mutex_;
  std::map<const Operation*, KernelSet> kernels_;
  const OperationConfig default_section_{};
};

}  // namespace cubedock::detail

#pragma once

#include "execution/streams/stream_state.hpp"
#include "matmul/call.hpp"
#include "matmul/call_cache.hpp"
#include "matmul/kernels.hpp"
#include "matmul/run.hpp"
#include "matmul/tuning_cache.hpp"

#include <cubedock/matmul.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace cubedock::detail {

/// Chooses a variant for each problem on one device, and keeps its plan. Any thread may call it.
class MatmulPlanner {
 public:
  explicit MatmulPlanner(const DeviceContext& device);

  [[nodiscard]] const Kernels& kernels() const { return kernels_; }

  void run(StreamState& stream, const Operands& operands, const MatmulOptions& options) {
    if (!calls_.try_issue(stream, operands, options)) check_and_run(stream, operands, options);
  }
  [[nodiscard]] MatmulSelection explain(const MatmulCall& call, const MatmulOptions& options);
  [[nodiscard]] MatmulSelection tune(const std::shared_ptr<DeviceContext>& device,
                                     const cubedock_matmul_problem& problem);

 private:
  struct Choice {
    MatmulVariant variant;
    std::string reason;
    bool is_binding;
  };

  struct Key {
    cubedock_matmul_problem problem;
    std::string kernel;
    Parameters params;

    bool operator==(const Key& other) const;
  };

  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  void check_and_run(StreamState& stream, const Operands& operands, const MatmulOptions& options);
  /// By the caller's options, a rule or a tuned result.
  [[nodiscard]] std::optional<Choice> find_choice(const Key& key);
  [[nodiscard]] Choice choose(const std::shared_ptr<DeviceContext>& device, const Key& key);
  [[nodiscard]] std::shared_ptr<const MatmulPlan> plan_for(const StreamState& stream,
                                                           const Key& key);
  /// The cheapest variant that needs no scratch memory, if there is one, and its plan or null.
  [[nodiscard]] std::optional<MatmulVariant> frugal_variant(
      const cubedock_matmul_problem& problem) const;
  [[nodiscard]] std::shared_ptr<const MatmulPlan> frugal_plan(
      const StreamState& stream, const cubedock_matmul_problem& problem);

  const DeviceContext& device_;
  Kernels kernels_;
  TuningCache tuning_cache_;
  std::mutex tuning_mutex_;  ///< Timings taken side by side would spoil each other.

  std::mutex mutex_;
  std::unordered_map<Key, std::shared_ptr<const MatmulPlan>, KeyHash> plans_;
  CallCache calls_;
};

}  // namespace cubedock::detail

// The steps that run a formula with one tiling.
#pragma once

#include "formula/kernel.hpp"
#include "operation/portable.hpp"

namespace cubedock::formula {

class Launches {
 public:
  /// It refers to the space.
  Launches(std::shared_ptr<const Formula> formula, const Space& space, const Tiling& tiling,
           const DeviceInfo& device);

  [[nodiscard]] std::uint64_t scratch_size() const { return scratch_size_; }
  [[nodiscard]] std::string identity() const { return plan_.identity(); }
  [[nodiscard]] std::vector<detail::Step> steps(std::string_view name) const;

 private:
  [[nodiscard]] std::vector<detail::StepArgument> arguments() const;

  const Space& space_;
  Tiling tiling_;
  KernelPlan plan_;
  std::vector<View> states_;  ///< In scratch memory, where rows are split.
  std::uint64_t scratch_size_ = 0;
};

}  // namespace cubedock::formula

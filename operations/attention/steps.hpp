// The launches that run a problem with one kernel and one tiling.
#pragma once

#include "operation/portable.hpp"
#include "operations/attention/kernels.hpp"
#include "operations/attention/problem.hpp"

namespace cubedock::operations::attention {

using Attend = void (*)(const Share&);

/// It refers to the problem.
class StepMaker {
 public:
  StepMaker(const Attending& problem, const detail::Driver& driver);

  [[nodiscard]] lang::LaunchOptions launch(const Tiling& tiling) const;
  [[nodiscard]] std::uint64_t scratch_size(const Tiling& tiling) const;
  [[nodiscard]] std::vector<detail::Step> steps(std::string_view name, Attend attend,
                                                const Tiling& tiling) const;

 private:
  /// The parts' sums, and their tops and totals. With one part, they are empty.
  [[nodiscard]] std::array<detail::View, 2> scratch(const Tiling& tiling) const;
  [[nodiscard]] detail::Step merging_step(const Tiling& tiling) const;
  [[nodiscard]] detail::Step step(std::string_view name, const Tiling& tiling,
                                  const lang::LaunchOptions& options,
                                  const std::function<void(const Arguments&)>& function) const;

  const Attending& problem_;
  const detail::Extents& shape_;  ///< Of the result
  std::uint64_t lanes_, most_units_;
};

}  // namespace cubedock::operations::attention

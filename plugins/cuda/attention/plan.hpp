// The launches of one variant: the kernel that attends, and the helpers that it needs.
#pragma once

#include "attention/layout.hpp"
#include "launch_sequence.hpp"

namespace cubedock::gpu::attention {

class Plan : public sdk::OperationPlan {
 protected:
  Plan(Device& device, const Problem& problem, const Layout& layout);

  /// What the kernel that attends gets.
  [[nodiscard]] Arguments bind(const sdk::OperationArguments& given) const;
  /// `call` is what `bind` gave.
  void launch(Stream& stream, const sdk::OperationArguments& given, const Arguments& call,
              const LaunchSequence::Step& attending) const;

  const Layout layout_;

 private:
  void set_addresses(Arguments& call, const sdk::OperationArguments& given) const;

  Problem problem_;
  LaunchSequence::Step preparing_, merging_;
  MergeArguments merge_;
  mutable LaunchSequence sequence_;
};

}  // namespace cubedock::gpu::attention

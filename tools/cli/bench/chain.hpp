// Chains of dependent products, each of which takes the result of the one before as its A.
#pragma once

#include "bench/workload.hpp"

namespace cubedock::tool {

/// B is a permutation with signs, so that values neither grow nor fade however long the chain.
struct Chain {
  /// Throws unless the problem's D can be its A.
  Chain(const Problem& problem, std::uint64_t length, const Pattern& random);

  Pattern inputs;
  /// With B raised to the chain's length: one product of these is what the chain must give.
  Pattern collapsed;
  /// A set for each link.
  Workload workload;
};

}  // namespace cubedock::tool

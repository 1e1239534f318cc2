// The tilings that are worth an estimate.
#pragma once

#include "matmul/hopper/cost_model.hpp"
#include "matmul/hopper/tiling.hpp"

#include <cstdint>
#include <vector>

namespace cubedock::gpu::hopper {

struct Candidate {
  Tiling tiling;
  double seconds = 0;
  std::uint64_t scratch_size = 0;
};

/// The tilings that agree with `fixed` and can run the problem, cheapest first. Where there is
/// none, refuses with the reason.
[[nodiscard]] std::vector<Candidate> find_candidates(const Machine& machine,
                                                     const sdk::MatmulProblem& problem,
                                                     const FixedTiling& fixed);

}  // namespace cubedock::gpu::hopper

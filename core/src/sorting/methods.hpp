// The ways to sort. Each gives its variants, or none where it does not suit the job.
#pragma once

#include "sorting/job.hpp"

namespace cubedock::sorting {

/// The only parts of each row that can hold its first elements.
struct Blocks {
  detail::StepArgument numbers = detail::no_tensor;  ///< `Job::kept` for each row.
  std::uint64_t size = 0;                            ///< With 0, the whole row counts.
};

/// For rows, or blocks of them, that fit into a cube.
[[nodiscard]] std::vector<Method> by_network_among(const Job& job, const Blocks& blocks,
                                                   const detail::StepList& before);
[[nodiscard]] inline std::vector<Method> by_network(const Job& job,
                                                    const detail::StepList& before) {
  return by_network_among(job, {}, before);
}

/// For all but the shortest rows.
[[nodiscard]] std::vector<Method> by_radix(const Job& job, const detail::StepList& before);

/// For a few elements of each row.
[[nodiscard]] std::vector<Method> by_selection(const Job& job, const detail::StepList& before);

}  // namespace cubedock::sorting

// What the producer and the consumers of the wgmma kernel share.
#pragma once

#include "kernels/attention/job.cuh"
#include "kernels/attention/wgmma_shapes.hpp"
#include "kernels/hopper/copy.cuh"

namespace cubedock::gpu::attention {

using hopper::Barrier;
using hopper::SharedAddress;

enum Cache : unsigned { Keys, Values };

/// The producer decides what comes next, and the consumers read it here.
struct Ledger {
  /// The producer is at most a ring of stages ahead, and a job is written out in the next one.
  static constexpr unsigned job_count = WgmmaShape::max_stages + 2;

  Job jobs[job_count];
  Step steps[WgmmaShape::max_stages];
  std::uint64_t full[2][WgmmaShape::max_stages], empty[2][WgmmaShape::max_stages];
  std::uint64_t landed;  ///< For values that the producer must see before the consumers do
};
static_assert(sizeof(Ledger) <= WgmmaShape::ledger_size);

CUBEDOCK_DEVICE Ledger& ledger() {
  extern __shared__ __align__(1024) std::byte shared_memory[];
  return as<Ledger>(shared_memory);
}

CUBEDOCK_DEVICE Barrier barrier(const std::uint64_t& word) { return {shared_address(&word)}; }

/// A place in the ring of stages.
struct Stage {
  unsigned index = 0, parity = 0;

  [[nodiscard]] CUBEDOCK_DEVICE Barrier full(Cache cache) const {
    return barrier(ledger().full[cache][index]);
  }
  [[nodiscard]] CUBEDOCK_DEVICE Barrier empty(Cache cache) const {
    return barrier(ledger().empty[cache][index]);
  }
  [[nodiscard]] CUBEDOCK_DEVICE Stage next(const Arguments& call) const {
    return index + 1 == call.stages ? Stage{0, parity ^ 1} : Stage{index + 1, parity};
  }
  [[nodiscard]] CUBEDOCK_DEVICE Stage previous(const Arguments& call) const {
    return index == 0 ? Stage{call.stages - 1, parity ^ 1} : Stage{index - 1, parity};
  }
};

/// Of the cube's `job`-th job.
template <WgmmaShape Shape>
CUBEDOCK_DEVICE SharedAddress queries_of(const WgmmaArguments& call, unsigned job) {
  return shared_address(&ledger()) + WgmmaShape::ledger_size +
         (job & (call.query_stages - 1)) * Shape.queries_size();
}

template <WgmmaShape Shape>
CUBEDOCK_DEVICE SharedAddress tile_of(const WgmmaArguments& call, Stage stage, Cache cache) {
  return queries_of<Shape>(call, 0) + call.query_stages * Shape.queries_size() +
         (2 * stage.index + cache) * Shape.step_size();
}

}  // namespace cubedock::gpu::attention

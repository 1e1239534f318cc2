// Where the operands of a benchmark come from.
#pragma once

#include "bench/measure.hpp"
#include "bench/own_runner.hpp"

#include <cubedock/operation.hpp>

#include <memory>
#include <span>

namespace cubedock::tool {

class Rig {
 public:
  virtual ~Rig() = default;

  /// An entrant for each request, then any of a peer. No earlier lineup may be alive.
  [[nodiscard]] virtual Lineup line_up(const Facts& facts,
                                       std::span<const KernelRequest> requests) = 0;
};

/// For any operation, on the operands and the reference that it gives the tuner.
[[nodiscard]] std::unique_ptr<Rig> make_trial_rig(const Device& device, RunnerOptions options);

/// For matmul, on data that a peer can be given too. With a `chain` above 0, each product takes the
/// result of the one before. The peer may be null.
[[nodiscard]] std::unique_ptr<Rig> make_product_rig(const Device& device, RunnerOptions options,
                                                    MatmulPeer* peer, std::uint64_t chain);

}  // namespace cubedock::tool

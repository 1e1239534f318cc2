// Checks, then times, several contenders side by side.
#pragma once

#include "bench/reference.hpp"
#include "peers/peer.hpp"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubedock::tool {

struct Measurement {
  std::optional<double> seconds{};         ///< For one product. Only a right result has a time.
  std::optional<double> host_seconds{};    ///< To issue one product.
  std::optional<double> relative_error{};  ///< See `Verdict`.
  std::string fault{};                     ///< Why there is no time.
};

struct Entrant {
  std::string name{};  ///< For messages.
  std::unique_ptr<Contender> contender{};
  Measurement measurement{};
};

struct TimingPlan {
  double seconds = 0;        ///< Spent on each entrant, at least.
  double batch_seconds = 0;  ///< Long enough to hide the cost of starting a batch.
  std::size_t turns = 0;     ///< At least.
};

/// The entrants take turns, so that all meet the same clocks and temperature, and each gets the
/// median of its samples. One that is wrong, refused or out of memory gets a fault; any other error
/// is thrown with the entrant's name.
void measure(std::span<Entrant> entrants, const Workload& workload, const Reference& reference,
             const TimingPlan& plan);

/// After `measure`, finds what a call costs the host. The entrants and the peer's empty kernel take
/// turns, each with the same number of calls into an empty queue. Returns the cost of launching
/// that kernel, where there is a peer and it has one.
std::optional<double> measure_calls(std::span<Entrant> entrants, MatmulPeer* peer);

[[nodiscard]] double median(std::vector<double> samples);

}  // namespace cubedock::tool

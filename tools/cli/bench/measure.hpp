// Checks, then times, several contenders side by side.
#pragma once

#include "peers/peer.hpp"

#include <cubedock/operation.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubedock::tool {

struct Measurement {
  std::optional<double> seconds{};         ///< For one call. Only a right result has a time.
  std::optional<double> host_seconds{};    ///< To issue one call.
  std::optional<double> relative_error{};  ///< See `CheckVerdict`.
  std::string fault{};                     ///< Why there is no time.
};

struct Entrant {
  std::unique_ptr<Timed> contender{};
  /// Runs it over outputs that show what it leaves out, and compares them with the reference.
  std::function<CheckVerdict()> check{};
  std::string name{};  ///< For messages.
  Measurement measurement{};
};

/// Those that are timed side by side on one problem.
struct Lineup {
  std::vector<Entrant> entrants{};
  Batch sets{};              ///< The reference knows the first.
  bool chained = false;      ///< Each set needs the result of the one before.
  std::string peer_fault{};  ///< Why the peer does not take part, if it does not.
};

struct TimingPlan {
  double seconds = 0;        ///< Spent on each entrant, at least.
  double batch_seconds = 0;  ///< Long enough to hide the cost of starting a batch.
  std::size_t turns = 0;     ///< At least.
};

/// The entrants take turns, so that all meet the same clocks and temperature, and each gets the
/// median of its samples. One that is wrong, refused or out of memory gets a fault; any other error
/// is thrown with the entrant's name.
void measure(Lineup& lineup, const TimingPlan& plan);

/// After `measure`, finds what a call costs the host. The entrants and the peer's empty kernel take
/// turns, each with the same number of calls into an empty queue. Returns the cost of launching
/// that kernel, where there is a peer and it has one.
std::optional<double> measure_calls(std::span<Entrant> entrants, MatmulPeer* peer);

[[nodiscard]] double median(std::vector<double> samples);

}  // namespace cubedock::tool

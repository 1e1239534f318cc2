#include "bench/measure.hpp"

#include "bench/shape_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubedock::tool {
namespace {

constexpr double max_products = 512;
/// A product so slow that its sets take longer than this does not wait for memory.
constexpr double max_rotation_seconds = 0.1;
/// Beside a batch longer than this, the delay before an idle device starts is nothing.
constexpr double long_batch_seconds = 0.02;
constexpr std::size_t batches_in_a_turn = 4;

/// Few enough that the driver's queue never fills and makes the host wait.
constexpr double max_calls = 32;
constexpr double max_call_sample_seconds = 0.2;
constexpr std::size_t call_turns = 7;

/// Applies `step` to each entrant that has no fault yet.
template <class Step>
void for_each_sound(std::span<Entrant> entrants, const Step& step) {
  for (std::size_t index = 0; index < entrants.size(); ++index) {
    Entrant& entrant = entrants[index];
    if (!entrant.measurement.fault.empty()) continue;
    try {
      step(entrant, index);
    } catch (const Error& error) {
      if (!concerns_one_shape(error)) {
        throw Error(error.code(), fmt::format("{}: {}", entrant.name, error.what()));
      }
      entrant.measurement.fault = error.what();
    }
  }
}

void record_and_check(std::span<Entrant> entrants, const Batch& batch) {
  for_each_sound(entrants, [&](Entrant& entrant, std::size_t) {
    entrant.contender->record(batch);
    const auto [fault, relative_error] = entrant.check();
    if (!fault.empty()) entrant.measurement.fault = "wrong result: " + fault;
    entrant.measurement.relative_error = relative_error;
  });
}

/// The seconds of the quickest entrant's batch.
double time_quickest(std::span<Entrant> entrants) {
  double quickest = max_rotation_seconds;
  for_each_sound(entrants, [&](Entrant& entrant, std::size_t) {
    quickest = std::min(quickest, entrant.contender->time(1).front());
  });
  return std::max(quickest, 1e-7);
}

/// Whole rotations through the sets, for a product that takes about `seconds`.
Batch rotations(const Lineup& lineup, const TimingPlan& plan, double seconds) {
  const double sets =
      std::min<double>(std::ceil(max_rotation_seconds / seconds), lineup.sets.size());
  const double rounds =
      std::min(std::ceil(plan.batch_seconds / (sets * seconds)), max_products / sets);
  Batch batch;
  for (int round = 0; round < std::max(static_cast<int>(rounds), 1); ++round) {
    // Backwards, so as to end on the set that the reference knows.
    batch.insert(batch.end(), lineup.sets.rend() - static_cast<int>(sets), lineup.sets.rend());
  }
  return batch;
}

void take_turns(std::span<Entrant> entrants, const TimingPlan& plan, double products,
                double batch_seconds) {
  // The first batch of a turn starts on an idle device, and does not count.
  const bool lead_in = batch_seconds < long_batch_seconds;
  std::vector<std::vector<double>> samples(entrants.size());
  double spent = 0;
  for (std::size_t turn = 0; turn < plan.turns || spent < plan.seconds; ++turn) {
    std::vector<double> turn_lengths;
    for_each_sound(entrants, [&](Entrant& entrant, std::size_t index) {
      const std::vector<double> times = entrant.contender->time(lead_in ? batches_in_a_turn : 1);
      samples[index].insert(samples[index].end(), times.begin() + (lead_in ? 1 : 0), times.end());
      turn_lengths.push_back(std::accumulate(times.begin(), times.end(), 1e-6));
    });
    if (turn_lengths.empty()) return;
    spent += std::accumulate(turn_lengths.begin(), turn_lengths.end(), 0.0) / turn_lengths.size();
  }
  for_each_sound(entrants, [&](Entrant& entrant, std::size_t index) {
    entrant.measurement.seconds = median(samples[index]) / products;
  });
}

}  // namespace

void measure(Lineup& lineup, const TimingPlan& plan) {
  const std::span<Entrant> entrants = lineup.entrants;
  Batch batch = lineup.chained ? lineup.sets : Batch{lineup.sets.front()};
  record_and_check(entrants, batch);
  double batch_seconds = time_quickest(entrants);
  if (!lineup.chained) {
    batch = rotations(lineup, plan, batch_seconds);
    batch_seconds *= batch.size();
    if (batch.size() > 1) record_and_check(entrants, batch);
  }
  take_turns(entrants, plan, batch.size(), batch_seconds);
}

std::optional<double> measure_calls(std::span<Entrant> entrants, MatmulPeer* peer) {
  double slowest = 1e-7;
  for_each_sound(entrants, [&](Entrant& entrant, std::size_t) {
    slowest = std::max(slowest, entrant.measurement.seconds.value());
  });
  const double calls = std::floor(std::clamp(max_call_sample_seconds / slowest, 2.0, max_calls));
  const auto count = static_cast<std::uint64_t>(calls);

  std::vector<std::vector<double>> samples(entrants.size());
  std::vector<double> bare_samples;
  for (std::size_t turn = 0; turn < call_turns; ++turn) {
    for_each_sound(entrants, [&](Entrant& entrant, std::size_t index) {
      samples[index].push_back(entrant.contender->time_calls(count));
    });
    if (peer == nullptr) continue;
    if (const auto seconds = peer->time_bare_launches(count)) bare_samples.push_back(*seconds);
  }
  for_each_sound(entrants, [&](Entrant& entrant, std::size_t index) {
    entrant.measurement.host_seconds = median(samples[index]) / calls;
  });
  if (bare_samples.empty()) return {};
  return median(bare_samples) / calls;
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

}  // namespace cubedock::tool

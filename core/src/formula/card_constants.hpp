// The cost model's constants for cards. They were fitted together to 11,000 timings of bf16 tilings
// on an H200, so each means only roughly what its name says.
#pragma once

namespace cubedock::formula::fitted {

/// A unit's instructions.
namespace cost {
inline constexpr double start = 68.5, division = 20.3, turn = 4.61, shared_merge = 14;
/// For each one that a `Demand` counts. A mask is for each of arithmetic.
inline constexpr double arithmetic = 0.252, merge = 1.74, mask = 0.642;
/// For each access. A conflict is a staged one whose neighbours meet the same bank.
inline constexpr double vector = 6.82, scalar = 2.41, staged = 7.67, conflict = 11.3;
/// On top of that, for each access.
inline constexpr double address = 1.27, skew = 53.4, edge_store = 4.66;
/// On top of that, for each element.
inline constexpr double conversion = 0.419, tile = 1.3;
}  // namespace cost

/// A unit's registers.
namespace kept {
inline constexpr double always = 15.1;
/// For each word.
inline constexpr double loaded = 0.92, state = 1.72;
/// For each element: one that waits for a reduction, and one that is masked.
inline constexpr double held = 0.382, masked = 0.35, masked_in_turns = 0.596;
inline constexpr double repeated = 0.648;  ///< The share that a repeated operand takes.
inline constexpr double crowding = 1.26;   ///< Spills cost time before all are used.
}  // namespace kept

/// Of one multiprocessor, in bytes or instructions a second.
inline constexpr double bandwidth = 33.9e9, lone_bandwidth = 55.1e9, instructions = 3.08e11;
inline constexpr double cached_speed = 1.71;

/// In seconds.
inline constexpr double latency = 157e-9, step = 1.61e-9, barrier = 35.1e-9, start = 14.9e-9,
                        request = 1.21e-9, merging = 241e-9;

/// Bytes that are moved in vain for each run, and for each shifted row that is written.
inline constexpr double read_waste = 6.76, loose_waste = 10.9, write_waste = 7.05, edge_waste = 300;

/// Shares of the bandwidth that are lost: with one cube to a multiprocessor, in a last round that
/// is not full, without vectors, in a loop, and in a loop's turns at the ends of a shifted row.
inline constexpr double alone = 0.125, imbalance = 0.187, narrow = 0.0391, loop = 0.0818,
                        edge_turns = 0.107;

inline constexpr double cache_share = 0.41, least_missed = 0.0689, later_trip = 1.24;
inline constexpr double tail = 0.303, place = 0.552;
inline constexpr double power = 2.54;  ///< Of the norm that joins the bottlenecks.

}  // namespace cubedock::formula::fitted

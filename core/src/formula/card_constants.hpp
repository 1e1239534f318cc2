// The cost model's constants for cards. They were fitted together to 8,000 timings of bf16 tilings
// on an H200, so each means only roughly what its name says.
#pragma once

namespace cubedock::formula::fitted {

/// A unit's instructions.
namespace cost {
inline constexpr double start = 91.6, division = 42.6, turn = 2.56, shared_merge = 17.6;
/// For each one that a `Demand` counts. A mask is for each of arithmetic.
inline constexpr double arithmetic = 0.282, merge = 3.38, mask = 0.95;
/// For each access.
inline constexpr double vector = 3.75, scalar = 2.45, staged = 8.37;
/// On top of that, for each access.
inline constexpr double address = 1.7, skew = 62.1, edge_store = 11;
/// On top of that, for each element.
inline constexpr double conversion = 0.378, tile = 0.933;
}  // namespace cost

/// A unit's registers.
namespace kept {
inline constexpr double always = 17.9;
/// For each word.
inline constexpr double loaded = 1.14, state = 1.46;
/// For each element: one that waits for a reduction, and one that is masked.
inline constexpr double held = 0.171, masked = 0.468, masked_in_turns = 0.465;
inline constexpr double repeated = 0.477;  ///< The share that a repeated operand takes.
inline constexpr double skewed = 1.49;     ///< And the multiple that a skewed one takes.
inline constexpr double crowding = 1.37;   ///< Spills cost time before all are used.
}  // namespace kept

/// Of one multiprocessor, in bytes or instructions a second.
inline constexpr double bandwidth = 3.66e10, lone_bandwidth = 8.94e10, instructions = 5.51e11;
inline constexpr double cached_speed = 1.1;

/// In seconds.
inline constexpr double latency = 1.11e-7, step = 2.04e-9, barrier = 3.89e-8, start = 1.04e-8,
                        request = 8.72e-10, merging = 1.79e-7, ramp = 1.4e-8;

/// The share of a request that each further turn of shared memory takes.
inline constexpr double conflict = 0.75;

/// Bytes that are moved in vain for each run, and for each shifted row that is written.
inline constexpr double read_waste = 8.73, loose_waste = 12.3, write_waste = 5.35, edge_waste = 316;

/// Shares of the bandwidth that are lost: with one cube to a multiprocessor, in a last round that
/// is not full, without vectors, in a loop, and in a loop's turns at the ends of a shifted row.
inline constexpr double alone = 0.144, imbalance = 0.0792, narrow = 0.0459, loop = 0.127,
                        edge_turns = 0.041;

/// Of a later pass: the share of the cache that serves it, and the waits of one of its turns.
inline constexpr double cache_share = 0.424, least_missed = 0.0367, later_trip = 2.94;
/// Lost to units that take much at once, to the last cubes, and between one cube and the next.
inline constexpr double bursts = 0.0051, tail = 0.216, place = 0.113;

}  // namespace cubedock::formula::fitted

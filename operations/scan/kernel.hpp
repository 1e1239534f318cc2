// The kernels of running sums. No cube waits for another, and the order of the additions follows
// from the tiling alone.
#pragma once

#include "operation/portable.hpp"

namespace cubedock::operations::scan {

enum Operand : std::uint8_t { Y, X };

struct Types {
  DType terms = DType::F32;  ///< The elements are converted to it, and the sums are of it.

  /// What they are added in.
  [[nodiscard]] DType running() const {
    if (is_float(terms)) return terms == DType::F64 ? terms : DType::F32;
    return size_of(terms) == 8 || terms == DType::Bool ? DType::I64 : DType::I32;
  }
};

/// How a problem's rows, which are the last axis of its layouts, are shared out. A row is cut into
/// parts for cubes, and a part into turns. In a turn, each segment of the cube takes `count`
/// vectors for each of its units.
struct Tiling {
  /// Whether a vector and the `units` lie across neighbouring rows, or else along one.
  bool is_across = false;
  std::uint32_t width = 1, count = 1;
  /// The cube's size. Along a row, the units are at most a plane.
  std::uint32_t units = 1, rows = 1, segments = 1;
  std::uint64_t parts = 1;

  /// The units of a segment that share a row.
  [[nodiscard]] std::uint32_t lanes() const { return is_across ? 1 : units; }
  /// A vector's elements in one row.
  [[nodiscard]] std::uint32_t run() const { return is_across ? 1 : width; }
  /// The neighbouring rows that a segment's units take together.
  [[nodiscard]] std::uint32_t block() const { return is_across ? units * width : 1; }
  [[nodiscard]] std::uint64_t turn_size() const {
    return std::uint64_t{segments} * count * lanes() * run();
  }
  /// Those of one part of a row of that length.
  [[nodiscard]] std::uint64_t turns(std::uint64_t length) const {
    return detail::divide_up(length, turn_size() * parts);
  }
};

/// With several parts, a first step leaves their totals in scratch memory.
[[nodiscard]] std::vector<detail::Step> steps_for(const detail::Problem& problem, Types types,
                                                  const Tiling& tiling);

}  // namespace cubedock::operations::scan

// How a problem is cut into jobs, and what then lies in scratch memory.
#pragma once

#include "attention/problem.hpp"
#include "cuda_hip/figures.hpp"

#include <optional>

namespace cubedock::gpu::attention {

/// A variant's parameters.
struct Tiling {
  static constexpr unsigned max_parts = 256;

  unsigned rows, keys;
  unsigned parts;
  unsigned cluster;  ///< It divides `parts`.
  unsigned stages;
};

/// The operands that a kernel cannot read as they are.
struct Conversions {
  bool queries = false, cache = false;
};

struct Layout {
  Layout(const Problem& problem, const Tiling& own_tiling, Conversions converts,
         const DeviceFigures& figures);

  [[nodiscard]] std::uint64_t tiles() const { return call.schedule.jobs / tiling.parts; }
  [[nodiscard]] bool prepares() const { return prepared_cubes != 0; }

  Tiling tiling;
  /// As the kernel that attends gets them, but for the addresses and the scalars.
  Arguments call;
  PrepareArguments preparation;
  std::uint64_t prepared_cubes = 0;

  /// Offsets into scratch memory
  std::array<std::optional<std::uint64_t>, 3> converted{};
  std::optional<std::uint64_t> survey, parts;
  std::uint64_t scratch_size = 0;

 private:
  void schedule(const Problem& problem, const DeviceFigures& figures);
  /// `operand` counts q, k and v.
  void convert(const Problem& problem, std::size_t operand);
  void plan_survey(const Problem& problem);
  /// Gives `lines` dense strides, and returns their offset.
  std::uint64_t reserve(Lines& lines, std::array<std::uint64_t, 3> extents, std::uint64_t size);
};

}  // namespace cubedock::gpu::attention

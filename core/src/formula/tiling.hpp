// How the units of a launch share a space.
#pragma once

#include "formula/space.hpp"
#include "lang/trace/indexing.hpp"

#include <cubedock/vocabulary.hpp>

#include <vector>

namespace cubedock::formula {

/// These are the kernels that rules name.
enum class Strategy : std::uint8_t {
  Held,    ///< Each element is read once, and stays in a register.
  Looped,  ///< A row is read in turns, once for each pass.
  Split,   ///< The same by several cubes, with a launch for each pass.
  Tiled,   ///< As `Held`, but transposed inputs pass through shared memory.
  Staged,  ///< As `Held`, but dense operands do, a cube's rows at once.
};

constexpr std::string_view to_string(Strategy strategy) {
  return detail::name_of(strategy, "held", "looped", "split", "tiled", "staged");
}

/// A cube takes `rows` rows, and has a *group* of units for each. In a *turn*, each unit takes
/// `count` vectors. Vectors, and neighbouring units, lie along the space's last axis.
struct Tiling {
  Strategy strategy = Strategy::Held;
  std::uint32_t width = 1;  ///< Of a vector.
  std::uint32_t count = 1;
  std::uint32_t group = 1;  ///< A power of two, as is `rows`.
  std::uint32_t rows = 1;   ///< Or vectors of rows, where they lie across.
  std::uint64_t parts = 1;  ///< The cubes that share a row.

  [[nodiscard]] std::uint32_t units() const { return group * rows; }
  [[nodiscard]] bool is_held() const {
    return strategy != Strategy::Looped && strategy != Strategy::Split;
  }
};

/// How an operand passes through shared memory.
enum class Staging : std::uint8_t {
  None,
  Tile,  ///< The kernel's tensor has its last two axes swapped.
  Rows,  ///< The kernel's tensor has one axis.
};

[[nodiscard]] Staging staging_of(const Space& space, Strategy strategy, std::size_t operand);
[[nodiscard]] lang::Vectors vectors_of(const Space& space, const Tiling& tiling,
                                       std::size_t operand);

/// The extents of some axes, with the space's last counted in vectors.
[[nodiscard]] View slots_of(const Space& space, AxisRange axes, std::uint32_t width);
/// Whether a kernel that fits its rows' length exactly repays its compilation.
[[nodiscard]] inline bool is_large(const Space& space) {
  return space.whole.element_count() >= 1 << 20;
}
/// The cubes for all the rows, if each row has one.
[[nodiscard]] std::uint64_t block_count(const Space& space, const Tiling& tiling);
/// The turns for a whole row.
[[nodiscard]] std::uint64_t turn_count(const Space& space, const Tiling& tiling);

struct EstimatedTiling {
  Tiling tiling;
  double seconds = 0;
};

/// The likeliest few of each strategy, width and count, in small cubes and in large ones.
[[nodiscard]] std::vector<EstimatedTiling> tilings_for(const Formula& formula, const Space& space,
                                                       const DeviceInfo& device,
                                                       const KernelTarget& target);

}  // namespace cubedock::formula

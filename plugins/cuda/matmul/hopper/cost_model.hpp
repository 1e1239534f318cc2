// How long a tiled product takes, as one of a run on a stream, with operands that are not cached.
#pragma once

#include "matmul/fitted/correction.hpp"
#include "matmul/hopper/machine.hpp"
#include "matmul/hopper/tiling.hpp"

namespace cubedock::gpu::hopper {

/// Works out the time that each part of the chip needs, in cycles of a multiprocessor.
class Estimate {
 public:
  Estimate(const Machine& machine, const Product& product, const Tiling& tiling,
           const Geometry& geometry);

  /// From those times alone.
  [[nodiscard]] double rough_seconds() const;
  /// With the fitted correction, which takes ten times as long. It is for `wgmma`.
  [[nodiscard]] double seconds() const { return rough_seconds() * correction_for(features()); }
  [[nodiscard]] WgmmaFeatures features() const;

 private:
  [[nodiscard]] double cycles() const;

  const Machine& machine_;
  const Product& product_;
  const Tiling& tiling_;
  const Geometry& geometry_;
  double waves_;
  double steps_;                                       ///< Of the busiest cube, in all its jobs.
  double tensor_, arrival_, issue_, refill_, stores_;  ///< Of that cube.
  double cache_, reads_, writes_;                      ///< Of the whole chip.
  double last_store_, reduction_ = 0, repacking_ = 0;  ///< Nothing overlaps these.
  double gathering_ = 0;                               ///< A part of the repacking.
};

}  // namespace cubedock::gpu::hopper

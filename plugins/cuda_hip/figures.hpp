// What cost models and launches need to know of a device.
#pragma once

#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <string>

namespace cubedock::gpu {

struct DeviceFigures {
  int ordinal = 0;    ///< The driver's number for it.
  DeviceInfo info{};  ///< Multiprocessors, last-level cache, plane size, shared memory of a cube.
  std::string target{};       ///< As compilers name it: "sm_90", or "gfx942:sramecc+:xnack-".
  unsigned architecture = 0;  ///< Ten times the major version, plus the minor: 90 for sm_90.
  /// The same, of what the portable kernels were compiled for. PTX may be older than the card.
  unsigned code_architecture = 0;
  double clock_rate = 0;        ///< The highest, in hertz.
  double memory_bandwidth = 0;  ///< The bus's peak, in bytes a second.
  std::uint64_t shared_memory_per_multiprocessor = 0;
  unsigned max_cluster_size = 1;
  bool has_dependent_launch = false;
  /// The multiply-adds of a multiprocessor in a cycle: on plain units, and on matrix units.
  double f32_rate = 0, f64_rate = 0, f16_matrix_rate = 0;
};

/// The shape of a launch of the plugin's own. A kernel that starts early must call
/// `wait_for_earlier_kernels` before it touches global memory.
struct Launch {
  std::uint64_t cubes = 1;  ///< More may start, where they pass the limit of one axis.
  unsigned units = 1;
  unsigned shared_memory_size = 0;
  unsigned cluster_size = 1;  ///< Along x; it divides `cubes`.
  bool starts_early = true;   ///< Programmatic dependent launch, where the device has it.
};

/// A launch as the driver takes it.
struct Grid {
  CubeCount cubes;
  CubeSize units;
  unsigned shared_memory_size = 0;
  unsigned cluster_size = 1;
  bool starts_early = false;
};

}  // namespace cubedock::gpu

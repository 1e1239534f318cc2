// What Linux's control groups allow this process, as a container or a job scheduler sets them.
#pragma once

#include <cstdint>
#include <filesystem>

namespace cubedock::cpu {

/// The tightest of the process's own group and those above it, in cgroup v1 and v2.
struct CgroupLimits {
  std::uint64_t memory_size = UINT64_MAX;
  std::uint64_t threads = UINT64_MAX;  ///< That its share of processor time keeps busy.
};

/// A file that is missing or cannot be read sets no limit. `root` is the folder that holds `proc`.
[[nodiscard]] CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace cubedock::cpu

#include "cpu/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace cubedock::cpu {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& commas, const std::string& word) {
  return (',' + commas + ',').find(',' + word + ',') != std::string::npos;
}

/// From lines such as `4:memory:/jobs/7`. Version 2 has the one line with no controller.
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller) {
  std::ifstream file{root / "proc/self/cgroup"};
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    if (lists(controllers, controller)) return group;
  }
  return std::nullopt;
}

/// The folders of the process's group and of all above it that it can see. A `controller` asks for
/// that hierarchy of version 1, and none for version 2.
std::vector<fs::path> group_folders(const fs::path& root, const std::string& controller = "") {
  const std::optional<fs::path> group = own_group(root, controller);
  std::vector<fs::path> folders;
  std::ifstream mounts{root / "proc/self/mountinfo"};
  for (std::string line; group && std::getline(mounts, line);) {
    std::istringstream fields{line};
    std::string skipped, top, place, type, options;
    fields >> skipped >> skipped >> skipped >> top >> place;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(options, controller)) {
      continue;
    }
    // A container mounts only its own part of the hierarchy, which starts at `top`.
    const fs::path below = group->lexically_relative(top);
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / fs::path{place}.relative_path());
    for (const fs::path& name : below) folders.push_back(folders.back() / name);
  }
  return folders;
}

/// Zero in place of "max" and -1, which both stand for no limit.
std::uint64_t read_number(const fs::path& file) {
  std::int64_t number = 0;
  std::ifstream{file} >> number;
  return std::max<std::int64_t>(number, 0);
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  const auto limit_memory = [&](const fs::path& file) {
    const std::uint64_t size = read_number(file);
    if (size != 0) limits.memory_size = std::min(limits.memory_size, size);
  };
  const auto limit_time = [&](std::uint64_t quota, std::uint64_t period) {
    if (quota != 0 && period != 0)
      limits.threads = std::min(limits.threads, (quota - 1) / period + 1);
  };

  for (const fs::path& folder : group_folders(root)) {
    limit_memory(folder / "memory.max");
    std::uint64_t quota = 0, period = 0;
    std::ifstream{folder / "cpu.max"} >> quota >> period;
    limit_time(quota, period);
  }
  for (const fs::path& folder : group_folders(root, "memory")) {
    limit_memory(folder / "memory.limit_in_bytes");
  }
  for (const fs::path& folder : group_folders(root, "cpu")) {
    limit_time(read_number(folder / "cpu.cfs_quota_us"), read_number(folder / "cpu.cfs_period_us"));
  }
  return limits;
}

}  // namespace cubedock::cpu

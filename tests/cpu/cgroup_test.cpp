// The limits of control groups, read from files laid out as containers and schedulers have them.
#include "cpu/cgroup.hpp"

#include "runtime/support.hpp"

#include <catch2/catch_test_macros.hpp>

#include <fstream>
#include <map>
#include <string>

namespace cubedock::test {
namespace {

using Limits = std::pair<std::uint64_t, std::uint64_t>;

constexpr auto version_2 =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

/// The paths of `files` start at /sys/fs/cgroup.
Limits limits_with(const std::string& mounts, const std::string& groups,
                   const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  const auto write = [&](const fs::path& name, const std::string& text) {
    fs::create_directories((root / name).parent_path());
    std::ofstream{root / name} << text << '\n';
  };
  write("proc/self/mountinfo", mounts);
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  const cpu::CgroupLimits limits = cpu::read_cgroup_limits(root);
  return {limits.memory_size, limits.threads};
}

TEST_CASE("cpu: the tightest of the nested groups of cgroup v2 counts", "[cpu]") {
  CHECK(limits_with(version_2, "0::/jobs/job:7/step",
                    {{"jobs/memory.max", "9000"},
                     {"jobs/cpu.max", "250000 100000"},
                     {"jobs/job:7/memory.max", "5000"},
                     {"jobs/job:7/cpu.max", "800000 100000"},
                     {"jobs/job:7/step/memory.max", "max"},
                     {"jobs/job:7/step/cpu.max", "max 100000"},
                     {"jobs/other/memory.max", "1000"}}) == Limits{5000, 3});
}

TEST_CASE("cpu: a container of cgroup v2 has its limits at the top", "[cpu]") {
  CHECK(limits_with(version_2, "0::/", {{"memory.max", "5000"}, {"cpu.max", "10000 100000"}}) ==
        Limits{5000, 1});
}

TEST_CASE("cpu: a container of cgroup v1 sees only its part of each hierarchy", "[cpu]") {
  CHECK(
      limits_with(
          "31 30 0:27 /pod /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
          "32 30 0:28 /pod /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
          "33 30 0:29 /pod /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
          "34 30 0:29 /other /sys/fs/cgroup/other ro - cgroup cgroup rw,memory",
          "5:cpuset:/elsewhere\n4:memory:/pod/app\n3:cpu,cpuacct:/pod/app\n0::/",
          {{"memory/memory.limit_in_bytes", "9223372036854771712"},
           {"memory/app/memory.limit_in_bytes", "7000"},
           {"other/memory.limit_in_bytes", "1000"},
           {"cpu,cpuacct/cpu.cfs_quota_us", "200000"},
           {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
           {"cpu,cpuacct/app/cpu.cfs_quota_us", "-1"},
           {"cpu,cpuacct/app/cpu.cfs_period_us", "100000"}}) == Limits{7000, 2});
}

TEST_CASE("cpu: groups that are missing or unreadable set no limit", "[cpu]") {
  const Limits none{UINT64_MAX, UINT64_MAX};
  CHECK(limits_with("", "", {{"memory.max", "5000"}}) == none);
  CHECK(limits_with(version_2, "0::/../outside", {{"memory.max", "5000"}}) == none);
  CHECK(limits_with(version_2, "0::/", {{"memory.max", ""}, {"cpu.max", "5 0"}}) == none);
}

}  // namespace
}  // namespace cubedock::test

// Each subcommand, with its flags as a struct. A command returns its exit status, or throws.
#pragma once

#include <cubedock/cubedock.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::tool {

inline constexpr int exit_done = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_wrong_input = 2;

struct CommonFlags {
  std::string config{};
  std::string device{};
  bool json = false;

  [[nodiscard]] Config load_config() const {
    return config.empty() ? Config::load_default() : Config::load(config);
  }
  [[nodiscard]] Device open_device(const Runtime& runtime) const {
    return device.empty() ? runtime.device() : runtime.device(device);
  }
};

struct TypeFlags {
  std::optional<DType> dtype{};
  std::optional<DType> out_dtype{};
  Precision precision = Precision::Full;
};

struct KernelFlags {
  std::string kernel{};
  Parameters params{};
};

struct ShapeListFlags {
  std::string file{};
  std::vector<std::string> suites{};
  TypeFlags types{};
};

struct BenchFlags {
  ShapeListFlags shapes{};
  KernelFlags choice{};
  std::string peer{};
  std::uint64_t variants = 0;
  std::optional<double> seconds{};
  bool host_time = false;
  std::string csv{};
  std::string plot{};
};

int run_devices(const CommonFlags& common);
int run_bench(const CommonFlags& common, const BenchFlags& flags);

}  // namespace cubedock::tool

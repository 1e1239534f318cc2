// Each subcommand, with its flags as a struct. A command returns its exit status, or throws.
#pragma once

#include <cubedock/cubedock.hpp>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::tool {

inline constexpr int exit_done = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_wrong_input = 2;

struct CommonFlags {
  std::string program{};  ///< As it was called.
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

/// For a command that only looks at a device: opening it would replace the user's last traces.
[[nodiscard]] inline Config without_traces(Config config) {
  config.memory.trace = config.log.timeline = "";
  for (BackendConfig& backend : config.backends) {
    if (backend.memory) backend.memory->trace.clear();
    if (backend.log) backend.log->timeline.clear();
  }
  return config;
}

/// An operation, and some of its facts as they were typed.
struct FactFlags {
  std::string operation = "matmul";
  Parameters values{};
};

struct ShapeListFlags {
  std::string file{};
  std::vector<std::string> shapes{};  ///< In place of a file.
  std::vector<std::string> suites{};
  FactFlags facts{};
};

struct BenchFlags {
  ShapeListFlags shapes{};
  KernelRequest choice{};
  std::string peer{};
  std::uint64_t variants = 0;
  std::optional<double> seconds{};
  std::uint64_t chain = 0;
  bool no_graph = false;
  bool host_time = false;
  std::string csv{};
  std::string plot{};
};

struct MatmulFlags {
  std::string a{}, b{}, c{}, bias{}, output{};
  double alpha = 1;
  std::optional<double> beta{};
  Activation activation = Activation::None;
  bool transpose_a = false, transpose_b = false;
  std::optional<DType> dtype{}, out_dtype{};
  Precision precision = Precision::Full;
  KernelRequest choice{};
  bool check = false;
};

struct KernelsFlags {
  std::string shape{};
  FactFlags facts{};
  KernelRequest choice{};
};

struct TuneFlags {
  ShapeListFlags shapes{};
  std::string output{};
};

struct ReplayFlags {
  std::string trace{};
  std::optional<MemoryPoolsPreset> pools{};
  std::optional<std::string> limit{};
  std::string peer{}, placements{}, plot{};
};

struct ConformFlags {
  std::string plugin{};
  std::vector<std::string> cases{};
  bool list = false;
  bool all_variants = false;
  std::uint32_t seed = 1;
  KernelRequest choice{};
  std::uint64_t jobs = 1;
  double timeout = 60;
};

int run_devices(const CommonFlags& common);
int run_matmul(const CommonFlags& common, const MatmulFlags& flags);
int run_kernels(const CommonFlags& common, const KernelsFlags& flags);
int run_bench(const CommonFlags& common, const BenchFlags& flags);
int run_tune(const CommonFlags& common, const TuneFlags& flags);
int run_replay(const CommonFlags& common, const ReplayFlags& flags);
int run_conform(const CommonFlags& common, const ConformFlags& flags);
int run_config_check(const CommonFlags& common, const std::string& file);
int run_config_show(const CommonFlags& common, const std::string& file);

}  // namespace cubedock::tool

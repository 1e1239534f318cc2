// Settings, as plain structs. Each field has the name of its YAML key.
#pragma once

#include <cubedock/drop_queue.hpp>
#include <cubedock/export.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cubedock {

enum class MemoryPoolsPreset : std::uint32_t {
  Elastic,         ///< One address range, backed on demand.
  SubSlices,       ///< A ladder of pools that slice large pages.
  ExclusivePages,  ///< A page for each allocation, in size buckets.
};

struct SlicedPoolConfig {
  std::uint64_t page_size = 0;
  std::optional<std::uint64_t> max_slice_size{};  ///< By default, a whole page.
  std::optional<std::uint64_t> max_pool_size{};

  friend bool operator==(const SlicedPoolConfig&, const SlicedPoolConfig&) = default;
};

struct ExclusivePoolConfig {
  std::uint64_t max_alloc_size = 0;
  /// A page that stays idle for this many allocations goes back to the driver.
  std::optional<std::uint64_t> dealloc_period{};

  friend bool operator==(const ExclusivePoolConfig&, const ExclusivePoolConfig&) = default;
};

/// An item of a list of pools. The last may be a preset, which takes what the others pass on.
using PoolConfig = std::variant<SlicedPoolConfig, ExclusivePoolConfig, MemoryPoolsPreset>;

/// A share of the device's memory, above 0 and up to 100.
struct Percent {
  double value = 100;
};

enum class MemoryLayout : std::uint32_t { Pitched, Contiguous };

struct MemoryConfig {
  std::variant<MemoryPoolsPreset, std::vector<PoolConfig>> pools = MemoryPoolsPreset::Elastic;
  /// On the bytes reserved from the driver.
  std::variant<std::uint64_t, Percent> limit = Percent{};
  std::uint64_t max_page_size = std::uint64_t{4} << 30;
  MemoryLayout layout = MemoryLayout::Contiguous;
  /// Where to record every allocation, for `cubedock replay`. Empty for nowhere.
  std::filesystem::path trace{};
  /// Under `Pitched`, rows are padded to a multiple of this many bytes, a power of two. By default
  /// it depends on their length.
  std::optional<std::uint64_t> pitch_alignment{};
};

/// Both ends are included.
struct Range {
  std::uint64_t min = 0;
  std::uint64_t max = unlimited;

  [[nodiscard]] bool contains(std::uint64_t value) const { return min <= value && value <= max; }
};

/// A range for a number, or a word as `FactInfo::words` spells it.
struct FactCondition {
  std::string name{};
  std::variant<Range, std::string> value{};
};

/// A problem matches when it meets every field.
struct RuleCondition {
  std::optional<std::string> backend{};
  std::optional<std::string> device{};  ///< A part of the device's name.
  std::vector<FactCondition> facts{};
};

/// It has a kernel, parameters or both. The cost model chooses what is left out.
struct KernelRule {
  RuleCondition when{};
  std::string kernel{};
  Parameters params{};
  std::string origin{};  ///< For messages: "file:line:column".
};

enum class KernelSelect : std::uint32_t { Heuristic, Autotune };

/// The section of one operation.
struct OperationConfig {
  KernelSelect select = KernelSelect::Heuristic;
  std::vector<KernelRule> rules{};
};

/// By the operation's name, which in YAML is the section's key.
using OperationConfigs = std::map<std::string, OperationConfig, std::less<>>;

/// A's letter, then B's: N is stored by rows and T by columns.
enum class MatmulLayout : std::uint32_t { NN, NT, TN, TT };

/// Matmul's section is like any other, but has a field for each fact.
struct MatmulCondition {
  std::optional<std::string> backend{};
  std::optional<std::string> device{};  ///< A part of the device's name.
  std::optional<DType> dtype{};
  std::optional<DType> out_dtype{};
  std::optional<Precision> precision{};
  std::optional<MatmulLayout> layout{};
  Range batch{}, m{}, n{}, k{};
  /// The bytes, up to 16, that divide the addresses and the outer strides of A, B and D.
  Range alignment{};
};

struct MatmulRule {
  MatmulCondition when{};
  std::string kernel{};
  Parameters params{};
  std::string origin{};
};

using MatmulSelect = KernelSelect;

struct MatmulConfig {
  MatmulSelect select = MatmulSelect::Heuristic;
  std::vector<MatmulRule> rules{};
};

struct LogConfig {
  LogLevel level = LogLevel::Warning;
  /// Takes the messages in place of standard error, on any thread. It has no YAML key.
  std::function<void(LogLevel, std::string_view)> sink{};
  /// A file for a timeline of every command and of memory, in Chrome's trace format.
  std::filesystem::path timeline{};
};

/// A backend, or some of its devices. A section that is set replaces the config's own for those.
/// (From YAML it starts as a copy of that section, so that a file overrides key by key.)
struct BackendConfig {
  std::string name{};
  Parameters options{};  ///< For all of the backend's devices, so only its first entry has any.
  std::optional<MemoryConfig> memory{};
  std::optional<FlushingPolicy> drop_queue{};
  std::optional<MatmulConfig> matmul{};
  std::optional<LogConfig> log{};
  /// An index such as "1", or a part of the device's name. Empty for every device.
  std::string device{};
  OperationConfigs operations{};  ///< All but matmul.
};

struct PluginsConfig {
  std::vector<std::filesystem::path> search_paths{};
};

struct CacheConfig {
  /// For compiled kernels and tuned results. Empty for `cubedock` in the XDG cache folder.
  std::filesystem::path folder{};
};

struct CUBEDOCK_API Config {
  PluginsConfig plugins{};
  std::vector<BackendConfig> backends{};  ///< In order of preference. Empty for all, best first.
  MemoryConfig memory{};
  FlushingPolicy drop_queue{};
  MatmulConfig matmul{};
  LogConfig log{};
  CacheConfig cache{};
  /// The files that it was read from, which no output may replace. It has no YAML key.
  std::vector<std::filesystem::path> files{};
  OperationConfigs operations{};  ///< All but matmul.

  /// Each of these throws `ErrorCode::InvalidConfig`, with the file, line and column.
  [[nodiscard]] static Config load(const std::filesystem::path& file);
  /// Relative paths start from `folder`; without one they are an error.
  [[nodiscard]] static Config parse(std::string_view yaml,
                                    const std::filesystem::path& folder = {});
  /// Loads `default_path()`, or gives the defaults where there is none.
  [[nodiscard]] static Config load_default();

  /// `CUBEDOCK_CONFIG`, else `cubedock/config.yaml` in the XDG config folder if that exists.
  [[nodiscard]] static std::optional<std::filesystem::path> default_path();

  /// Checks values that were set from C++. A `Runtime` calls it.
  void validate() const;
  /// Every setting, as a file that loads to the same config.
  [[nodiscard]] std::string to_yaml() const;
};

/// A config file that holds these rules and sets nothing else, fit for another file's `include`.
[[nodiscard]] CUBEDOCK_API std::string to_yaml(const std::vector<MatmulRule>& rules);
[[nodiscard]] CUBEDOCK_API std::string to_yaml(std::string_view operation,
                                               const std::vector<KernelRule>& rules);

constexpr std::string_view to_string(MemoryPoolsPreset preset) {
  return detail::name_of(preset, "elastic", "sub_slices", "exclusive_pages");
}

constexpr std::string_view to_string(MemoryLayout layout) {
  return detail::name_of(layout, "pitched", "contiguous");
}

constexpr std::string_view to_string(MatmulLayout layout) {
  return detail::name_of(layout, "NN", "NT", "TN", "TT");
}

constexpr std::string_view to_string(KernelSelect select) {
  return detail::name_of(select, "heuristic", "autotune");
}

}  // namespace cubedock

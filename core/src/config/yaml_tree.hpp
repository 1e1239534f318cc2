// YAML text as a tree, with aliases and merge keys resolved.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cubedock::detail {

/// Of mappings and lists in a file, and of files that include one another.
inline constexpr std::size_t max_config_depth = 32;
inline constexpr std::size_t max_yaml_size = 1 << 20;

/// What the documents so far have used. Those of one config share the limits.
struct YamlUsage {
  std::size_t bytes = 0;
  std::uint64_t aliased_nodes = 0;
};

struct YamlNode {
  using Pointer = std::shared_ptr<const YamlNode>;
  enum class Kind : std::uint8_t { Null, Scalar, List, Mapping };

  Kind kind = Kind::Null;
  int line = 1;
  int column = 1;
  std::string text{};  ///< UTF-8 without NUL.
  bool quoted = false;
  std::vector<Pointer> items{};
  std::vector<std::pair<Pointer, Pointer>> entries{};  ///< Keys are scalars, and distinct.
};

struct YamlDocument {
  std::string name{};              ///< For messages.
  std::filesystem::path folder{};  ///< Where relative paths start. Empty if they cannot.
  YamlNode::Pointer root{};

  /// "name:line:column"
  [[nodiscard]] std::string locate(const YamlNode& node) const;
  /// Throws `ErrorCode::InvalidConfig`.
  [[noreturn]] void refuse(const YamlNode& node, std::string_view message) const;
};

/// Refuses bad syntax, repeated keys, a second document, and whatever is past a limit.
[[nodiscard]] YamlDocument parse_yaml(std::string_view text, YamlUsage& usage, std::string name,
                                      std::filesystem::path folder = {});

}  // namespace cubedock::detail

// From YAML trees to settings.
#pragma once

#include "config/operation_sections.hpp"
#include "config/yaml_tree.hpp"

#include <cubedock/config.hpp>

#include <span>

namespace cubedock::detail {

inline constexpr std::uint64_t config_version = 1;

/// Each document overrides those before it, key by key, and its rules go ahead of theirs. The
/// caller has dealt with `version` and `include`.
[[nodiscard]] Config read_config(std::span<const YamlDocument> documents, OperationList operations);

}  // namespace cubedock::detail

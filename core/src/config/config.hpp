// Finds a config's files and follows their includes.
#pragma once

#include "config/operation_sections.hpp"

#include <cubedock/config.hpp>

#include <filesystem>
#include <string_view>

namespace cubedock::detail {

[[nodiscard]] Config load_config(const std::filesystem::path& file, OperationList operations);
[[nodiscard]] Config parse_config(std::string_view yaml, const std::filesystem::path& folder,
                                  OperationList operations);

}  // namespace cubedock::detail

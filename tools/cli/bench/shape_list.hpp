// Lists of problems of one operation: from the flags, or from CSV whose columns are its facts.
#pragma once

#include "commands/commands.hpp"

#include <string>
#include <vector>

namespace cubedock::tool {

struct ShapeRow {
  Facts facts;  ///< Complete.
  std::string suite{};
  std::vector<std::string> cells{};
};

struct ShapeList {
  std::vector<std::string> columns{};
  std::vector<ShapeRow> rows{};  ///< At least one, and none has a size of 0.
};

[[nodiscard]] ShapeList read_shape_list(const ShapeListFlags& flags);

/// Reads the operation's sizes, as in "MxNxK" or "BATCHxMxNxK", and takes the other facts from the
/// flags and the defaults.
[[nodiscard]] Facts parse_shape(std::string_view text, const FactFlags& flags);

/// "8 x 512x512x64 NT"
[[nodiscard]] std::string format_shape(const Facts& facts);

/// Whether the rest of a list is still worth trying after this error.
[[nodiscard]] inline bool concerns_one_shape(const Error& error) {
  return error.code() == ErrorCode::Unsupported || error.code() == ErrorCode::OutOfMemory;
}

}  // namespace cubedock::tool

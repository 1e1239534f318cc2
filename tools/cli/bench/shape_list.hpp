// Lists of products: CSV with the columns m, n and k, and optionally batch, layout, dtype and
// suite.
#pragma once

#include "commands/commands.hpp"
#include "peers/peer.hpp"

#include <string>
#include <vector>

namespace cubedock::tool {

struct ShapeRow {
  Problem problem{};
  std::string suite{};
  std::vector<std::string> cells{};
};

struct ShapeList {
  std::vector<std::string> columns{};
  std::vector<ShapeRow> rows{};  ///< At least one.
};

[[nodiscard]] ShapeList read_shape_list(const ShapeListFlags& flags);

/// Reads "MxNxK" or "BATCHxMxNxK".
[[nodiscard]] Problem parse_shape(std::string_view text);
[[nodiscard]] MatmulOptions options_for(const Problem& problem, const KernelFlags& choice = {});

/// Whether the rest of a list is still worth trying after this error.
[[nodiscard]] inline bool concerns_one_shape(const Error& error) {
  return error.code() == ErrorCode::Unsupported || error.code() == ErrorCode::OutOfMemory;
}

/// Sets the types from the flags, and where those are silent from `dtype` and matmul's defaults.
void set_types(Problem& problem, const TypeFlags& flags, DType dtype = DType::BF16);
void set_layout(Problem& problem, MatmulLayout layout);
[[nodiscard]] MatmulLayout layout_of(const Problem& problem);

/// "8 x 512x512x64 NT"
[[nodiscard]] std::string format_shape(const Problem& problem);
[[nodiscard]] double operation_count(const Problem& problem);
/// Each operand, once.
[[nodiscard]] double byte_count(const Problem& problem);

}  // namespace cubedock::tool

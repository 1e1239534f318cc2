// Lists of products, each perhaps with a variant: a shape list that may also have the columns
// precision, machine, kernel, params and rough_us.
#pragma once

#include "io/csv.hpp"
#include "peers/peer.hpp"

#include <cubedock/matmul.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace cubedock::tool {

struct VariantRow {
  Problem problem{};
  std::string kernel{};
  Parameters params{};
  std::string machine{};     ///< The figures of the card that the variant was proposed for.
  double rough_seconds = 0;  ///< The estimate before its fitted correction.
};

[[nodiscard]] std::vector<VariantRow> read_variant_list(const char* file);

inline constexpr std::string_view variant_columns =
    "batch,m,n,k,layout,dtype,precision,machine,kernel,params,rough_us";

[[nodiscard]] std::string format_cells(const VariantRow& row);

}  // namespace cubedock::tool

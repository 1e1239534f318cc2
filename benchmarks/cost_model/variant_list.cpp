#include "variant_list.hpp"

#include "bench/workload.hpp"
#include "io/text.hpp"

#include <sstream>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t max_file_size = std::uint64_t{1} << 30;

Parameters parse_parameters(const std::string& text) {
  Parameters parameters;
  std::istringstream words{text};
  for (std::string name; std::getline(words >> std::ws, name, '=');) words >> parameters[name];
  return parameters;
}

}  // namespace

std::vector<VariantRow> read_variant_list(const char* file) {
  CsvReader csv{file, max_file_size, {"batch", "m", "n", "k", "layout"}};
  const auto number = [&](std::string_view name) { return csv.whole_number(*csv.column(name)); };
  const auto text = [&](std::string_view name, const char* otherwise = "") -> std::string {
    const auto column = csv.column(name);
    return column ? csv.cells()[*column] : otherwise;
  };
  std::vector<VariantRow> rows;
  while (csv.next()) {
    Facts facts{find_operation("matmul")};
    for (const char* size : {"batch", "m", "n", "k"}) facts.set(size, number(size));
    for (const char* name : {"layout", "dtype", "precision"}) {
      if (csv.column(name)) facts.set(name, text(name));
    }
    rows.push_back({problem_of(complete_facts(facts)), text("kernel"),
                    parse_parameters(text("params")), text("machine"),
                    1e-6 * std::stod(text("rough_us", "0"))});
  }
  return rows;
}

std::string format_cells(const VariantRow& row) {
  const Problem& p = row.problem;
  return fmt::format("{},{},{},{},{},{},{},{},{},{},{:.4g}", p.batch, p.m, p.n, p.k,
                     to_string(layout_of(p)), to_string(p.dtype), to_string(p.precision),
                     row.machine, row.kernel, format_parameters(row.params),
                     1e6 * row.rough_seconds);
}

}  // namespace cubedock::tool

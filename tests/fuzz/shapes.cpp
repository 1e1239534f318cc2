// A shape list reads the same from Windows, and no cell of it is written out as a formula.
#include "bench/shape_list.hpp"
#include "fuzz/target.hpp"
#include "io/csv.hpp"

#include <algorithm>

namespace cubedock::fuzz {
namespace {

tool::ShapeList read(std::string_view text) {
  return tool::read_shape_list({.file = MemoryFile{text}.path()});
}

bool same_row(const tool::ShapeRow& a, const tool::ShapeRow& b) {
  return a.facts == b.facts && a.suite == b.suite && a.cells == b.cells;
}

bool stays_text(const std::string& cell) {
  const std::string written = tool::format_csv_row({&cell, 1});
  const std::string_view shown = std::string_view{written}.substr(written.starts_with('"') ? 1 : 0);
  if (shown.find_first_of("+-") != 0) return shown.find_first_of("=@") != 0;
  char* end = nullptr;
  std::strtod(shown.data(), &end);
  return *end == '\n';
}

}  // namespace

void check(std::string_view input) {
  const auto list = unless_refused(ErrorCode::InvalidArgument, [&] { return read(input); });
  if (!list) return;
  for (const tool::ShapeRow& row : list->rows) {
    expect(work_of(row.facts).operation_count >= 2, "no extent is 0");
    expect(row.cells.size() == list->columns.size(), "a row has a cell for each column");
    expect(std::ranges::all_of(row.cells, stays_text), "a cell is written as text or a number");
  }
  expect(std::ranges::equal(read(as_on_windows(input)).rows, list->rows, same_row),
         "it reads the same from Windows");
}

}  // namespace cubedock::fuzz

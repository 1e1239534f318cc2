// CSV as people and spreadsheets save it: any line ending, a byte-order mark, commas, semicolons or
// tabs, quotes, blank rows, lines above the header, and columns in any order and case.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::tool {

/// Every error names the file and the line.
class CsvReader {
 public:
  /// The header is the first row that names all of `required`.
  CsvReader(const std::filesystem::path& file, std::uint64_t max_size,
            const std::vector<std::string_view>& required);

  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }
  /// Throws if two columns have the name.
  [[nodiscard]] std::optional<std::size_t> column(std::string_view name) const;

  /// Moves to the next row that is not blank. Returns false at the end.
  bool next();
  /// One for each column, without surrounding spaces.
  [[nodiscard]] const std::vector<std::string>& cells() const { return cells_; }
  /// In any form that `whole_number_digits` takes.
  [[nodiscard]] std::uint64_t whole_number(std::size_t column) const;
  [[nodiscard]] std::size_t line() const { return line_; }
  [[noreturn]] void refuse_row(std::string_view message) const;

 private:
  [[nodiscard]] bool find_header(const std::vector<std::string_view>& required,
                                 std::vector<std::string_view>& missing);
  /// Leaves out empty cells at the end. Returns false where a quote never closes.
  [[nodiscard]] bool split_row();
  [[nodiscard]] bool take_quoted(std::string& cell);
  bool take_line_end();

  std::string file_;
  std::string text_;
  std::uint64_t cells_left_;  ///< A cell counts as a byte even where a short row leaves it out.
  std::string_view rest_;
  char delimiter_ = ',';
  std::size_t line_ = 0;
  std::size_t next_line_ = 1;
  std::vector<std::string> header_;
  std::vector<std::string> cells_;
};

/// One line. A cell that a spreadsheet would take for a formula gets an apostrophe in front.
[[nodiscard]] std::string format_csv_row(std::span<const std::string> cells);

}  // namespace cubedock::tool

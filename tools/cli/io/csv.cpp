#include "io/csv.hpp"

#include "io/number.hpp"
#include "io/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>

namespace cubedock::tool {
namespace {

constexpr std::size_t max_lines = 1 << 20;
constexpr std::size_t max_line_size = 1 << 16;
constexpr std::size_t max_columns = 1024;
constexpr std::size_t max_lines_above_header = 100;

std::string read_text(const std::filesystem::path& file, std::uint64_t max_size) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (stream.read(chunk.data(), chunk.size()) || stream.gcount() > 0) {
    const auto count = static_cast<std::size_t>(stream.gcount());
    if (text.size() + count > max_size) {
      refuse("{}: it is over the limit of {}", file.string(), format_size(max_size));
    }
    text.append(chunk.data(), count);
  }
  if (!stream.eof()) refuse("cannot read {}: {}", file.string(), std::strerror(errno));
  if (text.find('\0') != std::string::npos) {
    refuse("{}: it is not UTF-8 text; save it as CSV in UTF-8", file.string());
  }
  return text;
}

bool take_line_break(std::string_view& text) {
  return take(text, "\r\n") || take(text, "\n") || take(text, "\r");
}

/// Takes the text up to `stop` or the end of the line.
std::string_view take_until(std::string_view& text, char stop) {
  const auto ends = [stop](char c) { return c == stop || c == '\r' || c == '\n'; };
  const std::string_view taken{text.begin(), std::ranges::find_if(text, ends)};
  text.remove_prefix(taken.size());
  return taken;
}

/// Ahead of any parsing, so that a file past a limit is refused at once.
void check_lines(std::string_view text, std::string_view file) {
  for (std::size_t line = 1; !text.empty(); ++line) {
    if (line > max_lines) refuse("{}: it is over the limit of {} lines", file, max_lines);
    if (take_until(text, '\n').size() > max_line_size) {
      refuse("{}: line {}: it is over the limit of {}", file, line, format_size(max_line_size));
    }
    take_line_break(text);
  }
}

bool looks_like_formula(std::string_view cell) {
  if (cell.find_first_of("=@\t\r\n") == 0) return true;
  if (!take(cell, "+") && !take(cell, "-")) return false;
  double number = 0;
  const char* const end = cell.data() + cell.size();
  return cell.find_first_of("0123456789") != 0 ||
         std::from_chars(cell.data(), end, number).ptr != end;
}

}  // namespace

CsvReader::CsvReader(const std::filesystem::path& file, std::uint64_t max_size,
                     const std::vector<std::string_view>& required)
    : file_(file.string()), text_(read_text(file, max_size)), cells_left_(max_size) {
  check_lines(text_, file_);
  std::vector<std::string_view> missing = required;
  for (const char delimiter : {',', ';', '\t'}) {
    delimiter_ = delimiter;
    if (find_header(required, missing)) return;
  }
  refuse("{}: it needs a header row with the columns {}; missing: {}", file_,
         fmt::join(required, ", "), fmt::join(missing, ", "));
}

/// Where it fails, `missing` has the fewest columns that any row has lacked.
bool CsvReader::find_header(const std::vector<std::string_view>& required,
                            std::vector<std::string_view>& missing) {
  rest_ = text_;
  next_line_ = 1;
  take(rest_, "\xEF\xBB\xBF");
  while (!rest_.empty() && next_line_ <= max_lines_above_header) {
    take(rest_, "#");  // As numpy.savetxt starts a header.
    if (!split_row()) return false;
    std::vector<std::string_view> lacking = required;
    for (const std::string& cell : cells_) {
      std::erase_if(lacking, [&](std::string_view name) { return same_word(name, cell); });
    }
    if (lacking.empty()) {
      header_ = cells_;
      return true;
    }
    if (lacking.size() < missing.size()) missing = lacking;
  }
  return false;
}

std::optional<std::size_t> CsvReader::column(std::string_view name) const {
  std::optional<std::size_t> found;
  for (std::size_t index = 0; index < header_.size(); ++index) {
    if (!same_word(header_[index], name)) continue;
    if (found) refuse_row(fmt::format("two columns are named {}", name));
    found = index;
  }
  return found;
}

bool CsvReader::next() {
  while (!rest_.empty()) {
    if (!split_row()) refuse_row("a quote opens here and never closes");
    // The header comes again where one file was appended to another.
    if (cells_.empty() || cells_ == header_) continue;
    if (cells_.size() > header_.size()) {
      refuse_row(fmt::format("it has {} cells, and the header {}", cells_.size(), header_.size()));
    }
    if (header_.size() > cells_left_) {
      refuse_row("with its short rows filled out, the file is over its limit");
    }
    cells_left_ -= header_.size();
    cells_.resize(header_.size());
    return true;
  }
  return false;
}

std::uint64_t CsvReader::whole_number(std::size_t column) const {
  const std::string& cell = cells_[column];
  // Where commas part the cells, the decimal mark is a point.
  const std::optional<std::string> digits = whole_number_digits(cell, delimiter_ == ',');
  if (!digits) {
    refuse_row(fmt::format("{} is {}; write a whole number from 0 up in plain digits, such as 4096",
                           header_[column], cell.empty() ? "empty" : excerpt(cell)));
  }
  std::uint64_t value = 0;
  if (std::from_chars(digits->data(), digits->data() + digits->size(), value).ec != std::errc{}) {
    refuse_row(fmt::format("{} is {}, which is over 64 bits", header_[column], excerpt(cell)));
  }
  return value;
}

void CsvReader::refuse_row(std::string_view message) const {
  refuse("{}: line {}: {}", file_, line_, message);
}

bool CsvReader::split_row() {
  line_ = next_line_;
  cells_.clear();
  do {
    std::string cell;
    while (take(rest_, " ")) {
    }
    if (take(rest_, "\"") && !take_quoted(cell)) return false;
    const std::string_view content = trimmed(cell.append(take_until(rest_, delimiter_)));
    if (cells_.size() < max_columns) {
      cells_.emplace_back(content);
    } else if (!content.empty()) {
      refuse_row(fmt::format("it is over the limit of {} columns", max_columns));
    }
  } while (take(rest_, {&delimiter_, 1}));
  take_line_end();
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  return true;
}

bool CsvReader::take_quoted(std::string& cell) {
  while (!rest_.empty()) {
    if (take(rest_, "\"\"")) {
      cell += '"';
    } else if (take(rest_, "\"")) {
      return true;
    } else if (take_line_end()) {
      cell += '\n';
    } else {
      cell += rest_.front();
      rest_.remove_prefix(1);
    }
  }
  return false;
}

bool CsvReader::take_line_end() {
  const bool taken = take_line_break(rest_);
  next_line_ += taken ? 1 : 0;
  return taken;
}

std::string format_csv_row(std::span<const std::string> cells) {
  std::string line;
  for (const std::string& cell : cells) {
    const bool quoted = cell.find_first_of(",;\t\"\r\n") != std::string::npos;
    if (&cell != cells.data()) line += ',';
    if (quoted) line += '"';
    if (looks_like_formula(cell)) line += '\'';
    for (const char letter : cell) line.append(letter == '"' ? 2 : 1, letter);
    if (quoted) line += '"';
  }
  return line + '\n';
}

}  // namespace cubedock::tool

#include "io/csv.hpp"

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

/// Removes `prefix` from the text, where it starts so.
bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// The digits of a whole number that is written with no room for doubt.
std::optional<std::string> digits_of(std::string_view text, bool comma_groups) {
  take(text, "+");
  std::string digits{take_digits(text)};
  if (digits.empty()) return {};
  while (take(text, " ") || take(text, "\u00A0") || take(text, "\u202F") ||
         (comma_groups && take(text, ","))) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return {};
    digits += group;
  }

  std::string_view fraction = take(text, ".") || take(text, ",") ? take_digits(text) : "";
  if (take(text, "e+") || take(text, "E+")) {
    const std::string_view exponent = take_digits(text);
    if (exponent.empty() || exponent.size() > 3) return {};
    // A spreadsheet's 1.54E+08 has lost digits, so the fraction must reach the units.
    const std::size_t shift = std::stoul(std::string{exponent});
    if (shift > fraction.size()) return {};
    digits += fraction.substr(0, shift);
    fraction.remove_prefix(shift);
  } else if (fraction.size() == 3) {
    return {};  // It could be thousands.
  }
  if (!text.empty() || fraction.find_first_not_of('0') != std::string_view::npos) return {};
  return digits;
}

bool looks_like_formula(std::string_view cell) {
  if (cell.starts_with('=') || cell.starts_with('@')) return true;
  return (cell.starts_with('+') || cell.starts_with('-')) &&
         cell.find_first_not_of("0123456789.eE+-") != std::string_view::npos;
}

}  // namespace

CsvReader::CsvReader(const std::filesystem::path& file, std::uint64_t max_size,
                     const std::vector<std::string_view>& required)
    : file_(file.string()), text_(read_text(file, max_size)) {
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
    if (!split_row().empty()) return false;
    std::vector<std::string_view> lacking = required;
    for (const std::string& cell : cells_) {
      std::erase_if(lacking, [&](std::string_view name) { return same_word(name, cell); });
    }
    if (lacking.empty()) {
      header_ = cells_;
      while (header_.back().empty()) header_.pop_back();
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
    if (const std::string_view fault = split_row(); !fault.empty()) refuse_row(fault);
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (cells_.empty()) continue;
    if (cells_.size() > header_.size()) {
      refuse_row(fmt::format("it has {} cells, and the header {}", cells_.size(), header_.size()));
    }
    cells_.resize(header_.size());
    return true;
  }
  return false;
}

std::uint64_t CsvReader::whole_number(std::size_t column) const {
  const std::string& cell = cells_[column];
  // Where commas part the cells, the decimal mark is a point.
  const std::optional<std::string> digits = digits_of(cell, delimiter_ == ',');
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

std::string_view CsvReader::split_row() {
  line_ = next_line_;
  cells_.clear();
  const std::array<char, 3> stops{delimiter_, '\r', '\n'};
  do {
    if (cells_.size() == max_columns) return "it has over 1024 cells";
    std::string cell;
    while (take(rest_, " ")) {
    }
    if (take(rest_, "\"") && !take_quoted(cell)) return "a quote opens here and never closes";
    const std::string_view plain = rest_.substr(0, rest_.find_first_of(stops.data(), 0, 3));
    rest_.remove_prefix(plain.size());
    cells_.emplace_back(trimmed(cell.append(plain)));
  } while (take(rest_, {&delimiter_, 1}));
  take_line_end();
  return {};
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
  const bool taken = take(rest_, "\r\n") || take(rest_, "\n") || take(rest_, "\r");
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

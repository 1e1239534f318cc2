#include "bench/shape_list.hpp"

#include "io/csv.hpp"
#include "io/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t max_file_size = std::uint64_t{1} << 20;
constexpr double max_problem_size = 0x1p48;

bool is_size(const FactInfo& fact) { return fact.kind == FactKind::Size; }

bool is_column(const OperationInfo& operation, const FactInfo& fact) {
  // Matmul's lists may have further columns of any name, and these two are not read from them.
  const bool is_flag =
      operation.name == "matmul" && (fact.name == "out_dtype" || fact.name == "precision");
  return fact.kind != FactKind::Derived && !is_flag;
}

Facts facts_in(const FactFlags& flags) {
  Facts facts{find_operation(flags.operation)};
  for (const auto& [name, text] : flags.values) facts.set(name, text);
  return facts;
}

Facts completed(const Facts& given) {
  Facts facts = complete_facts(given);
  if (work_of(facts).byte_count > max_problem_size) refuse("its operands are over 256 TiB");
  return facts;
}

void refuse_empty(const Facts& facts) {
  for (const FactInfo& fact : facts.operation().facts) {
    if (!is_size(fact) || facts.number(fact.name) != 0) continue;
    refuse("{} is 0, which leaves nothing to time", fact.name);
  }
}

struct Column {
  const FactInfo& fact;
  std::size_t position;
};

/// A fact that the flags give overrides its column.
ShapeRow read_row(const CsvReader& csv, const std::vector<Column>& columns, const Facts& flags) {
  ShapeRow row{.facts = flags, .cells = csv.cells()};
  for (const auto& [fact, position] : columns) {
    const bool is_given = flags.has(fact.name), is_number = fact.words.empty();
    const std::uint64_t number = is_number && !is_given ? csv.whole_number(position) : 0;
    std::string& cell = row.cells[position];
    try {
      if (!is_given) is_number ? row.facts.set(fact.name, number) : row.facts.set(fact.name, cell);
    } catch (const Error& error) {
      csv.refuse_row(error.what());
    }
    if (is_given || fact.name == "dtype") cell = row.facts.text(fact.name);
  }
  try {
    row.facts = completed(row.facts);
    refuse_empty(row.facts);
  } catch (const Error& error) {
    csv.refuse_row(error.what());
  }
  return row;
}

ShapeList read_file(const std::string& file, const Facts& flags) {
  const OperationInfo& operation = flags.operation();
  std::vector<std::string_view> required;
  for (const FactInfo& fact : operation.facts) {
    if (is_size(fact) && !fact.fallback && !flags.has(fact.name)) required.push_back(fact.name);
  }
  CsvReader csv(file, max_file_size, required);
  std::vector<Column> columns;
  for (const FactInfo& fact : operation.facts) {
    if (!is_column(operation, fact)) continue;
    if (const auto position = csv.column(fact.name)) columns.push_back({fact, *position});
  }
  const std::optional<std::size_t> suite = csv.column("suite");

  ShapeList list{.columns = csv.header()};
  while (csv.next()) {
    ShapeRow& row = list.rows.emplace_back(read_row(csv, columns, flags));
    if (suite) row.suite = row.cells[*suite];
  }
  if (list.rows.empty()) refuse("{}: it lists no shape", file);
  return list;
}

/// As if they were in a file that has every column.
ShapeList list_of(const std::vector<std::string>& shapes, const FactFlags& flags) {
  const OperationInfo& operation = find_operation(flags.operation);
  ShapeList list;
  for (const FactInfo& fact : operation.facts) {
    if (is_column(operation, fact)) list.columns.emplace_back(fact.name);
  }
  for (const std::string& shape : shapes) {
    ShapeRow& row = list.rows.emplace_back(ShapeRow{parse_shape(shape, flags)});
    refuse_empty(row.facts);
    for (const std::string& column : list.columns) row.cells.push_back(row.facts.text(column));
  }
  return list;
}

/// Empty unless the text is numbers with an x or a comma between each two.
std::vector<std::uint64_t> split_extents(std::string_view text) {
  std::vector<std::uint64_t> extents;
  const char* const end = text.data() + text.size();
  for (const char* start = text.data();; ++start) {
    const auto [stop, error] = std::from_chars(start, end, extents.emplace_back());
    if (error != std::errc{}) return {};
    if (stop == end) return extents;
    if (*stop != 'x' && *stop != 'X' && *stop != ',') return {};
    start = stop;
  }
}

/// "MxNxK"
std::string shape_pattern(std::span<const FactInfo> sizes) {
  std::string text;
  for (const FactInfo& size : sizes) {
    if (!text.empty()) text += 'x';
    for (const unsigned char letter : size.name) text += static_cast<char>(std::toupper(letter));
  }
  return text;
}

/// A suite whose name is typed in several cases is one suite, under its first spelling.
void unify_suites(std::vector<ShapeRow>& rows) {
  std::map<std::string, std::string> spellings;
  for (ShapeRow& row : rows) {
    std::string key = row.suite;
    std::ranges::transform(key, key.begin(), [](unsigned char c) { return std::tolower(c); });
    row.suite = spellings.try_emplace(key, row.suite).first->second;
  }
}

void keep_suites(std::vector<ShapeRow>& rows, const std::vector<std::string>& wanted) {
  std::set<std::string_view> names;
  for (const ShapeRow& row : rows) names.insert(row.suite);
  const std::vector<std::string_view> suites(names.begin(), names.end());
  for (const std::string& suite : wanted) static_cast<void>(find_word("suite", suite, suites));
  std::erase_if(rows, [&](const ShapeRow& row) {
    return std::ranges::none_of(wanted, [&](auto& suite) { return same_word(suite, row.suite); });
  });
}

}  // namespace

ShapeList read_shape_list(const ShapeListFlags& flags) {
  if (flags.file.empty() == flags.shapes.empty())
    refuse("give either a list of shapes or --shape; --help has more");
  ShapeList list = flags.file.empty() ? list_of(flags.shapes, flags.facts)
                                      : read_file(flags.file, facts_in(flags.facts));
  unify_suites(list.rows);
  if (!flags.suites.empty()) keep_suites(list.rows, flags.suites);
  return list;
}

Facts parse_shape(std::string_view text, const FactFlags& flags) {
  Facts facts = facts_in(flags);
  std::vector<FactInfo> sizes;
  std::ranges::copy_if(facts.operation().facts, std::back_inserter(sizes), is_size);
  const auto has_default = [](const FactInfo& size) { return size.fallback.has_value(); };
  std::vector<FactInfo> required = sizes;
  std::erase_if(required, has_default);
  const std::vector<std::uint64_t> extents = split_extents(text);
  if (extents.empty() || extents.size() < required.size() || extents.size() > sizes.size()) {
    refuse("a shape is {}{}, not {}",
           required.size() < sizes.size() ? shape_pattern(required) + " or " : "",
           shape_pattern(sizes), excerpt(text));
  }
  // Sizes that have defaults may be left out, the first ones first.
  while (sizes.size() > extents.size()) sizes.erase(std::ranges::find_if(sizes, has_default));
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const std::string_view name = sizes[i].name;
    if (facts.has(name)) refuse("{} is given both by --shape and by --fact", name);
    facts.set(name, extents[i]);
  }
  try {
    return completed(facts);
  } catch (const Error& error) {
    refuse("{}: {}", text, error.what());
  }
}

std::string format_shape(const Facts& facts) {
  std::string sizes, named, others;
  for (const FactInfo& fact : facts.operation().facts) {
    if (!is_column(facts.operation(), fact) || fact.name == "dtype") continue;
    const std::string text = facts.text(fact.name);
    if (!is_size(fact)) {
      // A word speaks for itself, unless it only says yes or no.
      const bool needs_name = fact.words.empty() || text == "true" || text == "false";
      others += needs_name ? fmt::format(" {}={}", fact.name, text) : ' ' + text;
    } else if (!fact.fallback) {
      sizes += text + 'x';
    } else if (facts.number(fact.name) == *fact.fallback) {
      continue;
    } else if (fact.name == "batch") {
      sizes += text + " x ";
    } else {
      named += fmt::format(" {}={}", fact.name, text);
    }
  }
  return sizes.substr(0, sizes.find_last_not_of(" x") + 1) + named + others;
}

}  // namespace cubedock::tool

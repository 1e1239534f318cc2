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

struct Columns {
  explicit Columns(const CsvReader& csv)
      : m(*csv.column("m")),
        n(*csv.column("n")),
        k(*csv.column("k")),
        batch(csv.column("batch")),
        layout(csv.column("layout")),
        dtype(csv.column("dtype")),
        suite(csv.column("suite")) {}

  std::size_t m, n, k;
  std::optional<std::size_t> batch, layout, dtype, suite;
};

ShapeRow read_row(const CsvReader& csv, const Columns& columns, const TypeFlags& types) {
  ShapeRow row{.cells = csv.cells()};
  Problem& problem = row.problem;
  const auto extent = [&](std::size_t column) {
    const std::uint64_t value = csv.whole_number(column);
    if (value == 0) csv.refuse_row(csv.header()[column] + " is 0, which leaves nothing to time");
    return value;
  };
  if (columns.batch) problem.batch = extent(*columns.batch);
  problem.m = extent(columns.m);
  problem.n = extent(columns.n);
  problem.k = extent(columns.k);
  if (columns.suite) row.suite = row.cells[*columns.suite];

  try {
    if (columns.layout) {
      set_layout(problem, from_string<MatmulLayout>("layout", row.cells[*columns.layout]));
    }
    set_types(problem, types);
    if (columns.dtype) {
      std::string& cell = row.cells[*columns.dtype];
      if (!types.dtype) set_types(problem, types, parse_dtype(cell));
      cell = to_string(problem.dtype);
    }
  } catch (const Error& error) {
    csv.refuse_row(error.what());
  }
  if (byte_count(problem) > max_problem_size) csv.refuse_row("its operands are over 256 TiB");
  return row;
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
  CsvReader csv(flags.file, max_file_size, {"m", "n", "k"});
  const Columns columns(csv);
  ShapeList list{.columns = csv.header()};
  while (csv.next()) list.rows.push_back(read_row(csv, columns, flags.types));
  if (list.rows.empty()) refuse("{}: it lists no shape", flags.file);
  unify_suites(list.rows);
  if (!flags.suites.empty()) keep_suites(list.rows, flags.suites);
  return list;
}

Problem parse_shape(std::string_view text) {
  std::vector<std::uint64_t> extents;
  const char* const end = text.data() + text.size();
  for (const char* start = text.data();; ++start) {
    const auto [stop, error] = std::from_chars(start, end, extents.emplace_back());
    const bool last = stop == end;
    if (error != std::errc{} || (last ? extents.size() < 3 : extents.size() > 3) ||
        (!last && *stop != 'x' && *stop != 'X' && *stop != ',')) {
      refuse("a shape is MxNxK or BATCHxMxNxK, not {}", excerpt(text));
    }
    if (last) break;
    start = stop;
  }
  if (extents.size() == 3) extents.insert(extents.begin(), 1);
  const Problem problem{.batch = extents[0], .m = extents[1], .n = extents[2], .k = extents[3]};
  if (byte_count(problem) > max_problem_size) refuse("the operands of {} are over 256 TiB", text);
  return problem;
}

MatmulOptions options_for(const Problem& problem, const KernelFlags& choice) {
  return {.out_dtype = problem.out_dtype,
          .precision = problem.precision,
          .kernel = choice.kernel,
          .params = choice.params};
}

void set_types(Problem& problem, const TypeFlags& flags, DType dtype) {
  problem.dtype = flags.dtype.value_or(dtype);
  problem.out_dtype = flags.out_dtype_for(problem.dtype);
  problem.precision = flags.precision;
}

void set_layout(Problem& problem, MatmulLayout layout) {
  problem.transpose_a = to_string(layout)[0] == 'T';
  problem.transpose_b = to_string(layout)[1] == 'T';
}

MatmulLayout layout_of(const Problem& problem) {
  if (problem.transpose_a) return problem.transpose_b ? MatmulLayout::TT : MatmulLayout::TN;
  return problem.transpose_b ? MatmulLayout::NT : MatmulLayout::NN;
}

std::string format_shape(const Problem& problem) {
  return fmt::format("{}{}x{}x{} {}", problem.batch > 1 ? fmt::format("{} x ", problem.batch) : "",
                     problem.m, problem.n, problem.k, to_string(layout_of(problem)));
}

double operation_count(const Problem& problem) {
  return 2.0 * problem.batch * problem.m * problem.n * problem.k;
}

double byte_count(const Problem& problem) {
  const double m = problem.m, n = problem.n, k = problem.k;
  return problem.batch *
         ((m + n) * k * size_of(problem.dtype) + m * n * size_of(problem.out_dtype));
}

}  // namespace cubedock::tool

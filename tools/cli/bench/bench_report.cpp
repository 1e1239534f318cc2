#include "bench/bench_report.hpp"

#include "bench/bench_plot.hpp"
#include "bench/describe.hpp"
#include "io/csv.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubedock::tool {
namespace {

/// Geometric means over the chosen variants of a suite.
struct Summary {
  std::string suite{};
  std::size_t shapes = 0;
  std::size_t compared = 0;
  double log_rate = 0;
  double log_speedup = 0;
  const BenchResult* last = nullptr;
  const BenchResult* worst = nullptr;

  void add(const BenchResult& result) {
    ++shapes;
    last = &result;
    log_rate += std::log(result.rate());
    if (!result.speedup()) return;
    ++compared;
    log_speedup += std::log(*result.speedup());
    if (worst == nullptr || result.speedup() < worst->speedup()) worst = &result;
  }
  [[nodiscard]] double rate() const { return std::exp(log_rate / shapes); }
  [[nodiscard]] double speedup() const { return std::exp(log_speedup / compared); }
};

/// Each named suite in order of appearance, then "all".
std::vector<Summary> summarise(const std::vector<BenchResult>& results) {
  std::vector<Summary> suites;
  Summary all{.suite = "all"};
  for (const BenchResult& result : results) {
    if (!result.chosen || !result.own.seconds) continue;
    all.add(result);
    if (result.shape->suite.empty()) continue;
    auto suite = std::ranges::find(suites, result.shape->suite, &Summary::suite);
    if (suite == suites.end()) suite = suites.insert(suite, {.suite = result.shape->suite});
    suite->add(result);
  }
  if (all.shapes > 0) suites.push_back(all);
  return suites;
}

Json microseconds(std::optional<double> seconds) {
  return seconds ? Json(std::round(*seconds * 1e9) / 1e3) : Json();
}

/// The columns that follow the input's in the CSV file, and the same keys in JSON.
Json outcome(const BenchResult& result) {
  const bool estimated = !result.variant.kernel.empty();
  return {{"kernel", result.variant.kernel},
          {"us", microseconds(result.own.seconds)},
          {"peer_us", microseconds(result.peer.seconds)},
          {"params", format_parameters(result.variant.params)},
          {"estimate_us", estimated ? microseconds(result.variant.seconds) : Json()},
          {"chosen", result.chosen},
          {"host_us", microseconds(result.own.host_seconds)},
          {"peer_host_us", microseconds(result.peer.host_seconds)},
          {"launch_us", microseconds(result.launch_seconds)},
          {"clock_mhz", or_null(result.clock_megahertz)},
          {"relative_error", or_null(result.own.relative_error)},
          {"peer_relative_error", or_null(result.peer.relative_error)},
          {"error", result.own.fault},
          {"peer_error", result.peer.fault}};
}

std::string duration_or_dash(std::optional<double> seconds) {
  return seconds ? format_duration(*seconds) : "-";
}

}  // namespace

BenchReport::BenchReport(const BenchFlags& flags, bool json, const ShapeList& list,
                         BenchSetting setting)
    : flags_(flags), json_(json), list_(list), setting_(std::move(setting)) {}

void BenchReport::add(const BenchResult& result) {
  if (!flags_.csv.empty()) write_csv_row(result);
  if (!json_ && results_.empty()) print_heading();
  if (!json_) print_row(result);
  results_.push_back(result);
}

void BenchReport::finish() const {
  if (!flags_.plot.empty()) plot_bench(flags_.plot, setting_, results_);
  if (json_) {
    print_as_json();
  } else {
    print_summary();
  }
}

void BenchReport::print_heading() const {
  fmt::print("{}{}\n\n", setting_.title(),
             setting_.peer.empty() ? "" : ", against " + setting_.peer);
  fmt::print("{:<26} {:>10} {:>8} {:>7}", setting_.sizes, "time", "TFLOPS", "GB/s");
  if (!setting_.peer.empty()) fmt::print(" {:>10} {:>7}", "peer", "speedup");
  if (flags_.variants > 0) fmt::print(" {:>10}", "estimate");
  fmt::print("  kernel\n");
}

void BenchReport::print_row(const BenchResult& result) const {
  fmt::print("{:<26}", result.chosen ? setting_.label(result.shape->facts) : "");
  if (const auto seconds = result.own.seconds) {
    fmt::print(" {:>10} {:>8} {:>7.1f}", format_duration(*seconds),
               result.has_flops() ? fmt::format("{:.3f}", result.rate()) : "-",
               result.work.byte_count / *seconds / 1e9);
  } else {
    fmt::print(" {:>10} {:>8} {:>7}", "failed", "-", "-");
  }
  if (!setting_.peer.empty()) {
    fmt::print(" {:>10} {:>7}", duration_or_dash(result.peer.seconds),
               result.speedup() ? fmt::format("{:.2f}", *result.speedup()) : "-");
  }
  if (flags_.variants > 0) fmt::print(" {:>10}", format_duration(result.variant.seconds));
  fmt::print("  {}\n", format_variant(result.variant));
  if (result.own.host_seconds) {
    fmt::print("{:>26} {:>10}  (the peer's call {}, a bare launch {})\n", "on the host",
               format_duration(*result.own.host_seconds),
               duration_or_dash(result.peer.host_seconds), duration_or_dash(result.launch_seconds));
  }
  std::fflush(stdout);
}

void BenchReport::write_csv_row(const BenchResult& result) {
  const Json added = outcome(result);
  std::vector<std::string> names, cells;
  for (std::size_t column = 0; column < list_.columns.size(); ++column) {
    // An earlier run's output may be the input.
    if (added.contains(list_.columns[column])) continue;
    names.push_back(list_.columns[column]);
    cells.push_back(result.shape->cells[column]);
  }
  for (const auto& [name, value] : added.items()) {
    names.push_back(name);
    cells.push_back(value.is_string() ? value.get<std::string>()
                    : value.is_null() ? ""
                                      : value.dump());
  }
  std::fflush(stdout);  // The file may be that stream.
  try {
    // Opened this late, a file outlives any refusal of the input.
    if (!csv_) csv_.emplace(detail::OpenFile::for_output(flags_.csv)).write(format_csv_row(names));
    csv_->write(format_csv_row(cells));
  } catch (const std::system_error& failure) {
    refuse("cannot write {}", failure.what());
  }
}

/// What a call costs the host in bare launches, where both were measured.
void BenchReport::print_host_summary() const {
  std::vector<double> ratios;
  for (const BenchResult& result : results_) {
    if (!result.chosen || !result.own.host_seconds || !result.launch_seconds) continue;
    ratios.push_back(*result.own.host_seconds / *result.launch_seconds);
  }
  if (ratios.size() < 2) return;
  fmt::print(
      "\nOn the host, in bare launches: arithmetic mean {:.2f}, median {:.2f}, worst {:.2f}\n",
      std::accumulate(ratios.begin(), ratios.end(), 0.0) / ratios.size(), median(ratios),
      std::ranges::max(ratios));
}

void BenchReport::print_summary() const {
  const std::vector<Summary> summaries = summarise(results_);
  if (list_.rows.size() > 1 && !summaries.empty()) {
    fmt::print("\n{:<26} {:>10} {:>8}{}\n", "geometric mean", "shapes",
               summaries.back().last->rate_unit(), setting_.peer.empty() ? "" : " speedup  worst");
    for (const Summary& summary : summaries) {
      fmt::print("{:<26} {:>10} {:>8.3f}", summary.suite, summary.shapes, summary.rate());
      if (summary.worst != nullptr) {
        fmt::print(" {:>7.3f}  {:.2f} at {}", summary.speedup(), summary.worst->speedup().value(),
                   format_shape(summary.worst->shape->facts));
        if (summary.compared < summary.shapes) fmt::print(" ({} compared)", summary.compared);
      }
      fmt::print("\n");
    }
  }
  print_host_summary();

  std::vector<unsigned> clocks;
  std::size_t failed = 0;
  for (const BenchResult& result : results_) {
    if (result.clock_megahertz) clocks.push_back(*result.clock_megahertz);
    if (!result.own.seconds) ++failed;
  }
  fmt::print("\n{}", failed == 0 ? "Checked against f64: all correct."
                                 : fmt::format("{} of {} failed.", failed, results_.size()));
  if (!clocks.empty()) {
    const auto [low, high] = std::ranges::minmax(clocks);
    fmt::print(" The card's clock was {}{} MHz.", low < high ? fmt::format("{} to ", low) : "",
               high);
  }
  fmt::print("\n");
}

void BenchReport::print_as_json() const {
  Json document{{"device", setting_.device_id},
                {"device_name", setting_.device.name},
                {"driver", setting_.device.driver},
                {"peer", setting_.peer.empty() ? Json() : Json(setting_.peer)},
                {"results", Json::array()},
                {"suites", Json::array()}};
  for (const BenchResult& result : results_) {
    Json row{{"suite", result.shape->suite}};
    row.update(describe(result.shape->facts));
    row.update(outcome(result));
    row["params"] = result.variant.params;
    document["results"].push_back(row);
  }
  for (const Summary& summary : summarise(results_)) {
    const BenchResult* const worst = summary.worst;
    document["suites"].push_back(
        {{"suite", summary.suite},
         {"shapes", summary.shapes},
         {summary.last->has_flops() ? "tflops" : "gb_per_second", summary.rate()},
         {"compared", summary.compared},
         {"speedup", worst != nullptr ? Json(summary.speedup()) : Json()},
         {"worst_speedup", worst != nullptr ? or_null(worst->speedup()) : Json()},
         {"worst_shape", worst != nullptr ? Json(format_shape(worst->shape->facts)) : Json()}});
  }
  print_json(document);
}

}  // namespace cubedock::tool

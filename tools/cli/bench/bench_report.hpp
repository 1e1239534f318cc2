#pragma once

#include "bench/bench_result.hpp"
#include "commands/commands.hpp"
#include "support/open_file.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cubedock::tool {

/// Writes each result as it comes, to standard output and the CSV file, so that a run that is cut
/// short keeps what it measured.
class BenchReport {
 public:
  BenchReport(const BenchFlags& flags, bool json, const ShapeList& list, BenchSetting setting);

  void add(const BenchResult& result);
  /// Writes the summary and the plot.
  void finish() const;

 private:
  void print_heading() const;
  void print_row(const BenchResult& result) const;
  void write_csv_row(const BenchResult& result);
  void print_summary() const;
  void print_host_summary() const;
  void print_as_json() const;

  const BenchFlags& flags_;
  bool json_;
  const ShapeList& list_;
  BenchSetting setting_;
  std::optional<detail::OpenFile> csv_;
  std::vector<BenchResult> results_;
};

}  // namespace cubedock::tool

#pragma once

#include "bench/workload.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cubedock::tool {

struct Verdict {
  std::string fault{};  ///< Describes the first wrong element, if there is one.
  /// Of a right result: the norm of the sample's errors over the norm of the sample.
  std::optional<double> relative_error{};
};

/// A sample of the first set's product, computed in f64. It takes in the corners of the first and
/// the last matrix, and both ends of every sampled row.
class Reference {
 public:
  Reference(const Workload& workload, const Pattern& pattern);

  /// Runs the contender's batch over a poisoned output.
  [[nodiscard]] Verdict check(Contender& contender) const;

 private:
  struct Element {
    std::uint64_t column;
    double value;
    double tolerance;
  };
  struct Row {
    std::uint64_t batch;
    std::uint64_t index;
    std::vector<Element> elements{};
  };

  Problem problem_;
  std::vector<Row> rows_;
};

}  // namespace cubedock::tool

#pragma once

#include "bench/workload.hpp"
#include "operation/expected.hpp"

#include <functional>
#include <span>
#include <vector>

namespace cubedock::tool {

/// A sample of the first set's product, computed in f64. It takes in the corners of the first and
/// the last matrix, and both ends of every sampled row.
class Reference {
 public:
  Reference(const Workload& workload, const Pattern& pattern);

  using Reader = std::function<void(std::span<std::byte> destination, std::uint64_t offset)>;
  /// Of a dense D, in which an element that was not written is NaN.
  [[nodiscard]] CheckVerdict check(DType dtype, const Reader& read) const;

 private:
  struct Element {
    std::uint64_t column;
    detail::Expected expected;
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

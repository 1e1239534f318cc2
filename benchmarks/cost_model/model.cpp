// propose SHAPES.csv COUNT   on a card: about COUNT variants of each shape
// features TIMINGS.csv       anywhere: each row's network, rough estimate and features
#include "model.hpp"

#include "bench/workload.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::tool {

sdk::MatmulProblem plugins_view_of(const Problem& problem) {
  const auto matrix = [](const TensorLayout& layout) {
    const auto stride = [&](int axis) { return layout.shape[axis] > 1 ? layout.strides[axis] : 0; };
    return sdk::Matrix{stride(0), stride(1), stride(2), 16};
  };
  const auto [a, b, d] = layouts_of(problem);
  return {problem.dtype,
          problem.out_dtype,
          problem.precision,
          Activation::None,
          problem.batch,
          problem.m,
          problem.n,
          problem.k,
          matrix(a),
          matrix(b),
          {},
          matrix(d),
          {},
          {},
          {}};
}

}  // namespace cubedock::tool

int main(int count, char** arguments) try {
  using namespace cubedock::tool;
  const std::string_view command = count > 1 ? arguments[1] : "";
  if (command == "propose" && count == 4) {
    fmt::print("{}\n", variant_columns);
    propose(read_variant_list(arguments[2]), std::max(std::stoul(arguments[3]), 3UL));
  } else if (command == "features" && count == 3) {
    for (const VariantRow& row : read_variant_list(arguments[2])) {
      const auto [network, seconds, features] = sample_of(row);
      fmt::print("{} {} {}\n", network, 1e6 * seconds, fmt::join(features, " "));
    }
  } else {
    throw std::invalid_argument(
        fmt::format("usage: {} propose SHAPES.csv COUNT | features TIMINGS.csv", arguments[0]));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

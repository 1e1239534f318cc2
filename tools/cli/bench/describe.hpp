// Problems and variants as JSON, so that every subcommand gives them the same keys.
#pragma once

#include "bench/shape_list.hpp"
#include "io/json.hpp"

#include <cubedock/matmul.hpp>

#include <vector>

namespace cubedock::tool {

inline Json describe(const Problem& problem) {
  return {{"batch", problem.batch},
          {"m", problem.m},
          {"n", problem.n},
          {"k", problem.k},
          {"layout", to_string(layout_of(problem))},
          {"dtype", to_string(problem.dtype)},
          {"out_dtype", to_string(problem.out_dtype)},
          {"precision", to_string(problem.precision)}};
}

inline Json describe(const MatmulVariant& variant) {
  return {{"kernel", variant.kernel},
          {"params", variant.params},
          {"seconds", variant.seconds},
          {"scratch_size", variant.scratch_size}};
}

inline Json describe(const std::vector<MatmulVariant>& variants) {
  Json list = Json::array();
  for (const MatmulVariant& variant : variants) list.push_back(describe(variant));
  return list;
}

}  // namespace cubedock::tool

// Problems and variants as JSON, so that every subcommand gives them the same keys.
#pragma once

#include "io/json.hpp"

#include <cubedock/operation.hpp>

#include <vector>

namespace cubedock::tool {

inline Json describe(const Facts& facts) {
  Json object = Json::object();
  for (const FactInfo& fact : facts.operation().facts) {
    if (!facts.has(fact.name)) continue;
    object[std::string{fact.name}] =
        fact.words.empty() ? Json(facts.number(fact.name)) : Json(facts.text(fact.name));
  }
  return object;
}

inline Json describe(const KernelVariant& variant) {
  return {{"kernel", variant.kernel},
          {"params", variant.params},
          {"seconds", variant.seconds},
          {"scratch_size", variant.scratch_size}};
}

inline Json describe(const std::vector<KernelVariant>& variants) {
  Json list = Json::array();
  for (const KernelVariant& variant : variants) list.push_back(describe(variant));
  return list;
}

}  // namespace cubedock::tool

// What a plugin provides to have its cost model fitted. model.cpp makes a program of it.
#pragma once

#include "variant_list.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <span>
#include <string_view>
#include <vector>

namespace cubedock::tool {

/// A timed variant, as one of the plugin's networks sees it.
struct Sample {
  Sample(std::string_view name, double seconds, std::span<const float> values)
      : network(name), rough_seconds(seconds), features(values.begin(), values.end()) {}

  std::string_view network;
  double rough_seconds;
  std::vector<float> features;
};

/// On a card: prints about `count` variants of each shape, as rows of a variant list.
void propose(std::span<const VariantRow> shapes, std::size_t count);
/// Needs no card.
[[nodiscard]] Sample sample_of(const VariantRow& row);

/// A problem as the core hands it to a plugin.
[[nodiscard]] sdk::MatmulProblem plugins_view_of(const Problem& problem);

}  // namespace cubedock::tool

#include "matmul/parameters.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <array>
#include <string>

namespace cubedock::vulkan {
namespace {

struct Parameter {
  const char* name;
  std::uint32_t Tiling::* field;
  const char* description;
  std::array<std::string_view, 2> words{};  ///< Of one that is not a number.
};

constexpr std::array all_parameters{
    Parameter{"tile_m", &Tiling::m, "rows of the output that a cube computes"},
    Parameter{"tile_n", &Tiling::n, "columns of the output that a cube computes"},
    Parameter{"tile_k", &Tiling::k, "the depth of one step along K"},
    Parameter{"split_k", &Tiling::split_k, "parts of K that different cubes sum"},
    Parameter{"stages", &Tiling::stages, "steps along K that are staged at once"},
    Parameter{"planes", &Tiling::planes, "planes in a cube"},
    Parameter{"partition_buffering",
              &Tiling::double_buffering,
              "single or double: register fragments of the right operand",
              {"single", "double"}},
    Parameter{"repack",
              &Tiling::repack,
              "true or false: whether unaligned operands are first copied to aligned scratch",
              {"false", "true"}}};
constexpr std::size_t common_parameter_count = 4;

}  // namespace

Parameters describe_parameters(std::initializer_list<std::string_view> own) {
  Parameters descriptions;
  for (std::size_t i = 0; i < all_parameters.size(); ++i) {
    const Parameter& parameter = all_parameters[i];
    if (i < common_parameter_count || std::ranges::count(own, parameter.name) != 0) {
      descriptions[parameter.name] = parameter.description;
    }
  }
  return descriptions;
}

Tiling overridden(Tiling tiling, const Parameters& values) {
  for (const auto& [name, field, description, words] : all_parameters) {
    if (!values.contains(name)) continue;
    tiling.*field = static_cast<std::uint32_t>(
        words[0].empty() ? *sdk::find_integer(values, name, 1, 16384)
                         : *sdk::find_word(values, name, {words[0], words[1]}));
  }
  return tiling;
}

Parameters to_parameters(const Tiling& tiling, const Parameters& listed) {
  Parameters values;
  for (const auto& [name, field, description, words] : all_parameters) {
    if (!listed.contains(name)) continue;
    values[name] = words[0].empty() ? std::to_string(tiling.*field) : words.at(tiling.*field);
  }
  return values;
}

}  // namespace cubedock::vulkan

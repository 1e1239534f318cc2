#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <optional>

namespace cubedock::tool {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Bytes that are not UTF-8, as a path may hold, become replacement characters.
inline void print_json(const Json& document) {
  fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace cubedock::tool

// The functions of `Config` that must know the operations, each of which has a section.
#include "config/config.hpp"

#include "config/checks.hpp"

#include <cubedock/operation.hpp>

namespace cubedock {

Config Config::load(const std::filesystem::path& file) {
  return detail::load_config(file, list_operations());
}

Config Config::parse(std::string_view yaml, const std::filesystem::path& folder) {
  return detail::parse_config(yaml, folder, list_operations());
}

Config Config::load_default() {
  const std::optional<std::filesystem::path> file = default_path();
  return file ? load(*file) : Config{};
}

void Config::validate() const { detail::check(*this, list_operations()); }

}  // namespace cubedock

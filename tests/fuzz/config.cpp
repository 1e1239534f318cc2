// A config that loads is valid, and is written as a file that loads to the same settings.
#include "config/value.hpp"
#include "fuzz/target.hpp"

#include <cubedock/config.hpp>

#include <algorithm>

namespace cubedock::fuzz {
namespace {

constexpr const char* folder = CUBEDOCK_INCLUDES;

/// The fuzzer must not wander through the machine's files.
bool includes_other_folders(std::string_view text) {
  detail::YamlUsage usage;
  const detail::YamlDocument document = detail::parse_yaml(text, usage, "input", folder);
  const auto includes = detail::Value{document}.find("include");
  return includes && std::ranges::any_of(includes->items(), [](const detail::Value& item) {
           return item.text().find_first_of("/~") != std::string::npos || item.text() == "..";
         });
}

bool same_rule(const MatmulRule& a, const MatmulRule& b) {
  return a.kernel == b.kernel && a.params == b.params && a.when.backend == b.when.backend &&
         a.when.device == b.when.device;
}

bool same_backend(const BackendConfig& a, const BackendConfig& b) {
  return a.name == b.name && a.device == b.device && a.options == b.options;
}

}  // namespace

void check(std::string_view input) {
  const auto config = unless_refused(ErrorCode::InvalidConfig, [&] {
    return Config::parse(includes_other_folders(input) ? "" : input, folder);
  });
  if (!config) return;
  config->validate();

  const std::string written = config->to_yaml();
  if (written.size() > detail::max_yaml_size) return;  // Its aliases have been spelled out.
  const Config again = Config::parse(written);
  expect(again.to_yaml() == written, "a written config loads to the same settings");
  expect(std::ranges::equal(again.matmul.rules, config->matmul.rules, same_rule) &&
             std::ranges::equal(again.backends, config->backends, same_backend) &&
             again.plugins.search_paths == config->plugins.search_paths,
         "text is written as it was read");
}

}  // namespace cubedock::fuzz

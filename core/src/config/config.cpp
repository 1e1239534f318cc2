#include "config/config.hpp"

#include "config/checks.hpp"
#include "config/reader.hpp"
#include "config/value.hpp"
#include "support/fail.hpp"

#include <cubedock/config.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <set>
#include <system_error>

namespace cubedock {
namespace detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_includes = 256;

// `context` starts each message: empty, or the position of the include that names the file.
std::string read_text(const fs::path& file, std::string_view context) {
  // One byte more than the limit shows that a file is too long, even one that never ends.
  std::string text(max_yaml_size + 1, '\0');
  std::ifstream stream{file, std::ios::binary};
  stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) {
    const std::string reason = std::generic_category().message(errno);
    fail(ErrorCode::InvalidConfig, "{}cannot read the config file '{}': {}", context, file.string(),
         reason);
  }
  text.resize(static_cast<std::size_t>(stream.gcount()));
  return text;
}

// Spells a path one way however it was reached. A pipe has no such name, and keeps its own.
fs::path resolve(const fs::path& path) {
  std::error_code error;
  const fs::path resolved = fs::canonical(path, error);
  return error ? fs::absolute(path) : resolved;
}

// Gathers documents in the order in which they apply: each after those that it includes.
class DocumentList {
 public:
  void add_file(const fs::path& file, std::string_view context = {}) {
    const std::string text = read_text(file, context);
    const std::string identity = resolve(file).string();
    if (std::ranges::find(chain_, identity) != chain_.end()) {
      fail(ErrorCode::InvalidConfig, "{}include cycle: {} -> {}", context,
           fmt::to_string(fmt::join(chain_, " -> ")), identity);
    }
    if (chain_.size() > max_config_depth) {
      fail(ErrorCode::InvalidConfig, "{}includes are over {} deep", context, max_config_depth);
    }
    chain_.push_back(identity);
    add_text(text, file.string(), resolve(fs::absolute(file).parent_path()));
    chain_.pop_back();
    applied_.insert(identity);
  }

  void add_text(std::string_view text, const std::string& name, const fs::path& folder) {
    YamlDocument document = parse_yaml(text, usage_, name, folder);
    const Value root{document};
    // First, since a later version may have keys that this one does not know.
    if (const auto version = root.find("version"); version && version->count() != config_version) {
      version->refuse(fmt::format("{}, the newest that this cubedock reads", config_version));
    }
    if (const auto includes = root.find("include")) {
      for (const Value& item : includes->items()) {
        if (++includes_ > max_includes) {
          fail(ErrorCode::InvalidConfig, "{}: there are more than {} includes", item.origin(),
               max_includes);
        }
        const fs::path file = item.path();
        if (file.empty()) item.refuse("a file");
        if (!applied_.contains(resolve(file).string())) add_file(file, item.origin() + ": ");
      }
    }
    documents_.push_back(std::move(document));
  }

  [[nodiscard]] Config read(OperationList operations) const {
    Config config = read_config(documents_, operations);
    config.files.assign(applied_.begin(), applied_.end());
    check_outputs(config);
    return config;
  }

 private:
  std::vector<YamlDocument> documents_;
  std::vector<std::string> chain_;
  std::set<std::string> applied_;
  std::size_t includes_ = 0;
  YamlUsage usage_;
};

fs::path environment_path(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Config load_config(const std::filesystem::path& file, OperationList operations) {
  DocumentList documents;
  documents.add_file(file);
  return documents.read(operations);
}

Config parse_config(std::string_view yaml, const std::filesystem::path& folder,
                    OperationList operations) {
  DocumentList documents;
  documents.add_text(yaml, "<config>", folder.empty() ? folder : resolve(folder));
  return documents.read(operations);
}

}  // namespace detail

std::optional<std::filesystem::path> Config::default_path() {
  if (auto named = detail::environment_path("CUBEDOCK_CONFIG"); !named.empty()) return named;

  // A relative folder would be the current directory's, which must not choose code to load.
  std::filesystem::path folder = detail::environment_path("XDG_CONFIG_HOME");
  if (folder.is_relative()) folder = detail::environment_path("HOME") / ".config";
  if (folder.is_relative()) return std::nullopt;

  // A dangling link counts, so that loading it says what is wrong.
  std::filesystem::path file = folder / "cubedock" / "config.yaml";
  std::error_code error;
  if (!exists(symlink_status(file, error))) return std::nullopt;
  return file;
}

}  // namespace cubedock

#include "execution/code_cache.hpp"

#include "support/fail.hpp"
#include "support/files.hpp"

#include <algorithm>
#include <string>
#include <string_view>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

std::string hash_of(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>{}(text));
}

/// Each part has its length before it, so that no two sources have one key.
std::string key_of(const Driver& driver, const Code& source) {
  std::string key = fmt::format("cubedock compiled code 1\n{:016x}\n", driver.fingerprint());
  const auto add = [&](std::string_view part) {
    key += fmt::format("{}\n{}\n", part.size(), part);
  };
  add(source.format);
  add(source.content);
  for (const Parameters* entries : {&source.definitions, &source.headers}) {
    key += fmt::format("{}\n", entries->size());
    for (const auto& [name, value] : *entries) {
      add(name);
      add(value);
    }
  }
  return key;
}

/// A file holds the whole key, a hash of the rest, the binary's format on a line, and the binary.
void store(const fs::path& file, const std::string& key, const Code& binary) {
  const std::string body = binary.format + '\n' + binary.content;
  replace_file(file, key + hash_of(body) + body);
}

Code load(const fs::path& file, const std::string& key, const std::string& name) {
  const std::string contents = read_file(file);
  const std::string_view body =
      std::string_view{contents}.substr(std::min(contents.size(), key.size() + hash_of({}).size()));
  if (!contents.starts_with(key + hash_of(body))) reject("{} is damaged", file.string());
  const std::size_t line_end = body.find('\n');
  return {std::string{body.substr(0, line_end)}, std::string{body.substr(line_end + 1)}, name};
}

}  // namespace

Code compile_once(const Driver& driver, const Log& log, const Code& source,
                  const std::function<Code()>& compile) {
  std::string key;
  fs::path file;
  try {
    key = key_of(driver, source);
    file = cache_folder() / "kernels" / fmt::format("{}-{}", driver.backend_name, hash_of(key));
    if (fs::exists(file)) {
      Code binary = load(file, key, source.name);
      log(LogLevel::Debug, "{}: {} was found compiled in {}", driver.id, source.name,
          file.string());
      return binary;
    }
  } catch (const std::exception& failure) {
    log(LogLevel::Warning, "not reading the kernel cache: {}", failure.what());
  }

  log(LogLevel::Debug, "{}: compiling {}", driver.id, source.name);
  Code binary = compile();
  try {
    if (!file.empty()) store(file, key, binary);
  } catch (const std::exception& failure) {
    log(LogLevel::Warning, "cannot write the kernel cache: {}", failure.what());
  }
  return binary;
}

}  // namespace cubedock::detail

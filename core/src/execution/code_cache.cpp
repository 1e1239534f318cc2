#include "execution/code_cache.hpp"

#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_cached_files = 4096;
constexpr std::uint64_t max_cached_bytes = 256 * mib;

std::string hash_of(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>{}(text));
}

std::string identify_compiler(const Code& source, const Compile& compile) {
  std::string answer;
  try {
    answer = compile({.format = source.format, .name = source.name}).content;
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::InvalidArgument) throw;
  }
  std::error_code error;
  const fs::path library = answer.starts_with('/') ? fs::canonical(answer, error) : fs::path{};
  if (library.empty()) return answer;
  return fmt::format("{} {} {}", library.string(), fs::file_size(library, error),
                     fs::last_write_time(library, error).time_since_epoch().count());
}

/// Asked once, since a process keeps the compiler that it loaded, whatever becomes of its file.
std::string compiler_of(const Driver& driver, const Code& source, const Compile& compile) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::string, std::string>;  // Outlives static destructors.
  const std::string key = driver.backend->plugin().path / source.format;
  const std::scoped_lock lock{mutex};
  if (!known.contains(key)) known.emplace(key, identify_compiler(source, compile));
  return known.at(key);
}

/// Each part has its length before it, so that no two sources have one key.
std::string key_of(const Driver& driver, std::string_view compiler, const Code& source) {
  std::string key = fmt::format("cubedock compiled code 1\n{:016x}\n", driver.fingerprint());
  const auto add = [&](std::string_view part) {
    key += fmt::format("{}\n{}\n", part.size(), part);
  };
  add(compiler);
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
  prune_cache(file.parent_path(), "", max_cached_files, max_cached_bytes);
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
                  const Compile& compile) {
  const std::string compiler = compiler_of(driver, source, compile);
  std::string key;
  fs::path file;
  try {
    key = key_of(driver, compiler, source);
    file = cache_folder() / "kernels" / fmt::format("{}-{}", driver.backend_name, hash_of(key));
    if (fs::exists(file)) {
      Code binary = load(file, key, source.name);
      mark_used(file);
      log(LogLevel::Debug, "{}: {} was found compiled in {}", driver.id, source.name,
          file.string());
      return binary;
    }
  } catch (const std::exception& failure) {
    log(LogLevel::Warning, "not reading the kernel cache: {}", failure.what());
  }

  log(LogLevel::Debug, "{}: compiling {}", driver.id, source.name);
  Code binary = compile(source);
  try {
    if (!file.empty()) store(file, key, binary);
  } catch (const std::exception& failure) {
    log(LogLevel::Warning, "cannot write the kernel cache: {}", failure.what());
  }
  return binary;
}

}  // namespace cubedock::detail

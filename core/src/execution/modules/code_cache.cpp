#include "execution/modules/code_cache.hpp"

#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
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

/// Gives nothing where the compiler is missing.
std::optional<std::string> identify_compiler(const Driver& driver, const std::string& format) {
  fs::path file;
  const auto keep = [](void* context, const char* path) {
    *static_cast<fs::path*>(context) = path;
  };
  try {
    if (const auto find = driver.modules.value().find_compiler) {
      driver.call("find its compiler", find, driver.device(), format.c_str(), +keep, &file);
    }
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::Unavailable) throw;
    return std::nullopt;
  }
  std::error_code error;
  return hash_of(fmt::format("{} {} {}", fs::canonical(file, error).string(),
                             fs::file_size(file, error),
                             fs::last_write_time(file, error).time_since_epoch().count()));
}

/// Found once, since a process keeps the compiler that it loaded, whatever becomes of its file.
std::optional<std::string> compiler_of(const Driver& driver, const std::string& format) {
  static std::mutex mutex;
  // It outlives static destructors.
  static auto& known = *new std::map<fs::path, std::optional<std::string>>;
  const std::scoped_lock lock{mutex};
  std::optional<std::string>& compiler = known[driver.backend->plugin().path / format];
  if (!compiler) compiler = identify_compiler(driver, format);
  return compiler;
}

/// Each part has its length before it, so that no two sources have one key.
std::string key_of(const Driver& driver, const Code& source) {
  std::string key = fmt::format("cubedock compiled code 3\n{:016x}\n", driver.fingerprint());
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
  key += fmt::format("{}\n", source.options.size());
  for (const std::string& option : source.options) add(option);
  return key;
}

/// A file holds the whole key, a hash of the rest, a line each for the compiler and the
/// binary's format, and the binary.
void store(const fs::path& file, const std::string& key, const std::string& compiler,
           const Code& binary) {
  const std::string body = compiler + '\n' + binary.format + '\n' + binary.content;
  replace_file(file, key + hash_of(body) + body);
  prune_cache(file.parent_path(), "", max_cached_files, max_cached_bytes);
}

/// Gives nothing where another compiler made it.
std::optional<Code> load(const fs::path& file, const std::string& key,
                         const std::optional<std::string>& compiler, const std::string& name) {
  if (!fs::exists(file)) return std::nullopt;
  const std::string contents = read_file(file);
  std::string_view body =
      std::string_view{contents}.substr(std::min(contents.size(), key.size() + hash_of({}).size()));
  if (!contents.starts_with(key + hash_of(body))) reject("{} is damaged", file.string());
  if (compiler && !body.starts_with(*compiler + '\n')) return std::nullopt;
  body.remove_prefix(body.find('\n') + 1);
  const std::size_t line_end = body.find('\n');
  return Code{std::string{body.substr(0, line_end)}, std::string{body.substr(line_end + 1)}, name};
}

}  // namespace

Code compile_once(const Driver& driver, const Log& log, const CacheConfig& cache,
                  const Code& source, const Compile& compile) {
  const std::optional<std::string> compiler = compiler_of(driver, source.format);
  std::string key;
  fs::path file;
  try {
    key = key_of(driver, source);
    file = cache_folder(cache.folder) / "kernels" /
           fmt::format("{}-{}", driver.backend_name, hash_of(key));
    if (std::optional<Code> binary = load(file, key, compiler, source.name)) {
      mark_used(file);
      log(LogLevel::Debug, "{}: {} was found compiled in {}", driver.id, source.name,
          file.string());
      return std::move(*binary);
    }
  } catch (const std::exception& failure) {
    log(LogLevel::Warning, "not reading the kernel cache: {}", failure.what());
  }

  log(LogLevel::Debug, "{}: compiling {}", driver.id, source.name);
  Code binary = compile(source);
  try {
    if (!file.empty()) store(file, key, compiler.value_or(""), binary);
  } catch (const std::exception& failure) {
    log(LogLevel::Warning, "cannot write the kernel cache: {}", failure.what());
  }
  return binary;
}

}  // namespace cubedock::detail

// The folder of compiled kernels: what tells its entries apart, and how large it gets.
#include "runtime/support.hpp"

#include <fmt/format.h>

#include <chrono>
#include <fstream>
#include <utility>

namespace cubedock::test {
namespace {

struct CodeCache {
  CodeCache() { std::ofstream{folder / "compiler.so"} << "version 1"; }

  /// A process asks each plugin file for its compiler once, so a new link stands for a new process.
  [[nodiscard]] bool compiles(const std::string& source, std::vector<std::string> options = {}) {
    const fs::path plugin = folder / (std::to_string(++runs) + ".so");
    fs::create_symlink(fixture("compiler"), plugin);
    std::string log;
    const Config config{
        .plugins = {{plugin}},
        .backends = {{"compiler", {{"compiler", folder / "compiler.so"}}}},
        .log = {LogLevel::Debug, [&](LogLevel, std::string_view text) { log += text; }},
        .cache = cache};
    const Module module{Runtime{config}.device("compiler"),
                        {.format = "text", .content = source, .options = std::move(options)}};
    return ContainsSubstring("compiling").match(log);
  }

  /// As if an hour had passed.
  void age() const {
    for (const auto& entry : fs::directory_iterator{kernels}) {
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours{1});
    }
  }

  TemporaryFolder folder;
  const fs::path kernels = folder / "cubedock/kernels";
  ScopedVariable cache_home{"XDG_CACHE_HOME", folder};
  CacheConfig cache;
  int runs = 0;
};

TEST_CASE_METHOD(CodeCache, "another compiler compiles again", "[kernel]") {
  CHECK(compiles("10"));
  CHECK_FALSE(compiles("10"));
  std::ofstream{folder / "compiler.so"} << "version 1.1";
  CHECK(compiles("10"));
  CHECK_FALSE(compiles("10"));
}

TEST_CASE_METHOD(CodeCache, "options reach the compiler, and tell its results apart", "[kernel]") {
  CHECK(compiles("10"));
  CHECK(compiles("10", {"-fail"}));
  CHECK_FALSE(compiles("10", {"-fail"}));
  CHECK_THROWS_WITH(compiles("10", {"-f", "ail"}), ContainsSubstring("it only compiles"));
}

TEST_CASE_METHOD(CodeCache, "what was compiled needs no compiler", "[kernel]") {
  CHECK(compiles("10"));
  fs::remove(folder / "compiler.so");
  CHECK_FALSE(compiles("10"));
  CHECK_THROWS_WITH(compiles("20"), ContainsSubstring("no compiler"));
}

TEST_CASE_METHOD(CodeCache, "cache.folder holds the kernels, and keeps the user's files",
                 "[kernel]") {
  cache.folder = folder / "project";
  const fs::path own = cache.folder / "kernels/weights-2.bin";
  fs::create_directories(own.parent_path());
  std::ofstream{own}.close();
  fs::resize_file(own, std::uint64_t{300} << 20);
  CHECK(compiles("10"));
  CHECK_FALSE(compiles("10"));
  CHECK(fs::exists(own));
  CHECK(std::distance(fs::directory_iterator{own.parent_path()}, {}) == 2);
  CHECK_FALSE(fs::exists(kernels));
}

TEST_CASE_METHOD(CodeCache, "the kernel cache drops what was used longest ago", "[kernel]") {
  CHECK(compiles("10"));
  age();
  for (const char* name : {"older-0123456789abcdef", "newer-0123456789abcdef"}) {
    std::ofstream{kernels / name}.close();
    fs::resize_file(kernels / name, std::uint64_t{200} << 20);
    age();
  }
  CHECK_FALSE(compiles("10"));
  CHECK(compiles("20"));
  CHECK(fs::exists(kernels / "newer-0123456789abcdef"));
  CHECK_FALSE(fs::exists(kernels / "older-0123456789abcdef"));

  for (int i = 0; i < 4200; ++i) std::ofstream{kernels / fmt::format("old-{:016x}", i)}.close();
  age();
  CHECK_FALSE(compiles("10"));
  CHECK(compiles("30"));
  CHECK(std::distance(fs::directory_iterator{kernels}, {}) == 4096);
  CHECK_FALSE(compiles("10"));
  CHECK(compiles("20"));
}

}  // namespace
}  // namespace cubedock::test

// Finding files, includes, limits, and the tuning file.
#include "config/tuning_file.hpp"

#include <cubedock/config.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace cubedock {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

class Folder {
 public:
  Folder() { fs::create_directories(path); }
  ~Folder() { fs::remove_all(path); }

  fs::path write(const std::string& name, const std::string& text) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream{path / name} << text;
    return path / name;
  }

  const fs::path path =
      fs::canonical(fs::temp_directory_path()) / fmt::format("cubedock-config-{}", getpid());
};

// Sets an environment variable for a scope.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

std::string kernels_of(const Config& config) {
  std::string names;
  for (const MatmulRule& rule : config.matmul.rules) names += rule.kernel + " ";
  return names;
}

TEST_CASE_METHOD(Folder, "a file overrides its includes key by key, and its rules come first") {
  write("parts/base.yaml", R"(
memory: {limit: 1 KiB, layout: contiguous, trace: trace.csv}
backends: [{name: cpu, memory: {max_page_size: 7}}]
matmul: {select: autotune, rules: [kernel: base]})");
  write("parts/a.yaml", "{include: [base.yaml], memory: {limit: 2}, matmul: {rules: [kernel: a]}}");
  write("b.yaml", "{include: [parts/base.yaml], matmul: {rules: [kernel: b]}}");
  const Config config = Config::load(write("main.yaml", R"(
matmul: {rules: [kernel: first, kernel: second]}
memory: {layout: pitched}
include: [parts/a.yaml, b.yaml])"));

  CHECK(kernels_of(config) == "first second b a base ");
  CHECK(config.matmul.rules.back().origin == (path / "parts/base.yaml:4:36").string());
  CHECK(config.matmul.select == MatmulSelect::Autotune);
  CHECK(std::get<std::uint64_t>(config.memory.limit) == 2);
  CHECK(config.memory.trace == path / "parts/trace.csv");
  CHECK(config.backends.at(0).memory.value().layout == MemoryLayout::Pitched);
  CHECK(config.backends[0].memory->max_page_size == 7);
}

TEST_CASE_METHOD(Folder, "a bad include is named with the place that asks for it") {
  const fs::path main = write("main.yaml", "include: [part.yaml]\nbackends: [cpu]");
  CHECK_THROWS_WITH(Config::load(main), ContainsSubstring("main.yaml:1:11: cannot read") &&
                                            ContainsSubstring("part.yaml': No such file"));
  write("part.yaml", "backends: [nmae: overridden]");
  CHECK_THROWS_WITH(Config::load(main), ContainsSubstring("part.yaml:1:12: unknown"));
  fs::create_symlink(main, path / "link.yaml");
  write("part.yaml", "include: [link.yaml]");
  CHECK_THROWS_WITH(Config::load(main), ContainsSubstring("part.yaml:1:11: include cycle"));
  CHECK_THROWS_WITH(Config::load(path), ContainsSubstring("Is a directory"));
}

TEST_CASE_METHOD(Folder, "includes go 32 deep, and a file that is named twice applies once") {
  for (int i = 0; i < 33; ++i) {
    write(fmt::format("{}.yaml", i), fmt::format("include: [{0}.yaml, ./{0}.yaml]", i + 1));
  }
  write("33.yaml", "matmul: {rules: [kernel: last]}");
  CHECK(kernels_of(Config::load(path / "1.yaml")) == "last ");
  CHECK_THROWS_WITH(Config::load(path / "0.yaml"), ContainsSubstring("includes are over 32 deep"));
}

TEST_CASE_METHOD(Folder, "input past a limit is refused") {
  const std::string mebibyte(1 << 20, '#');
  CHECK_NOTHROW(Config::load(write("full.yaml", mebibyte)));
  CHECK_THROWS_WITH(Config::load(write("long.yaml", mebibyte + "\n")), ContainsSubstring("1 MiB"));
  CHECK_THROWS_WITH(Config::parse("include: [full.yaml]", path),
                    ContainsSubstring("full.yaml: with the config's other files, it is over"));

  const auto nested = [](std::size_t depth) {
    return Config::parse(std::string(depth, '[') + std::string(depth, ']'));
  };
  CHECK_THROWS_WITH(nested(32), ContainsSubstring("must be a mapping"));
  CHECK_THROWS_WITH(nested(33), ContainsSubstring(":1:33: nesting is over 32 deep"));
  CHECK_THROWS_WITH(nested(10'000), ContainsSubstring("nesting is over 32 deep"));

  std::string wide = "- &a0 x\n";
  std::string deep = wide;
  for (int i = 0; i < 40; ++i) {
    wide += fmt::format("- &a{0} [*a{1}, *a{1}, *a{1}]\n", i + 1, i);
    deep += fmt::format("- &a{} [*a{}]\n", i + 1, i);
  }
  CHECK_THROWS_WITH(Config::parse(wide), ContainsSubstring("more than 100000 nodes"));
  CHECK_THROWS_WITH(Config::parse(deep), ContainsSubstring("nesting is over 32 deep"));
}

TEST_CASE_METHOD(Folder, "includes and backends are counted") {
  const auto list = [](const char* key, const char* item, int count) {
    std::string text = fmt::format("{}:\n", key);
    for (int i = 0; i < count; ++i)
      text += fmt::format("- {}\n", fmt::format(fmt::runtime(item), i));
    return text;
  };
  write("part.yaml", "");
  CHECK_NOTHROW(Config::parse(list("include", "part.yaml", 256), path));
  CHECK_THROWS_WITH(Config::parse(list("include", "part.yaml", 257), path),
                    ContainsSubstring(":258:3: there are more than 256 includes"));

  Config config = Config::parse(list("backends", "b{}", 16));
  config.backends.push_back({.name = "b16"});
  CHECK_THROWS_WITH(config.validate(), ContainsSubstring("more than 16 backends"));
  CHECK_THROWS_WITH(Config::parse(list("backends", "b{}", 17)),
                    ContainsSubstring(":2:1: there are more than 16 backends"));
}

TEST_CASE_METHOD(Folder, "the default file is the named one, else the XDG folder's, else none") {
  const Variable none{"CUBEDOCK_CONFIG", ""};
  const Variable relative{"XDG_CONFIG_HOME", "."};
  const Variable home{"HOME", path};
  CHECK(!Config::default_path());
  CHECK(Config::load_default().to_yaml() == Config{}.to_yaml());

  write(".config/cubedock/config.yaml", "memory: {trace: ~/trace.csv}");
  CHECK(Config::load_default().memory.trace == path / "trace.csv");

  write("xdg/cubedock/config.yaml", "log: {level: info}");
  const Variable xdg{"XDG_CONFIG_HOME", path / "xdg"};
  CHECK(Config::load_default().log.level == LogLevel::Info);

  const Variable named{"CUBEDOCK_CONFIG", path / "missing.yaml"};
  CHECK_THROWS_WITH(Config::load_default(), ContainsSubstring("missing.yaml"));
}

TEST_CASE("a tuning file reads back whole, or not at all") {
  using detail::parse_tuning_file;
  const detail::TuningEntries entries{
      {"H100 \"PCIe\": #1\n...\n", {"wgmma", {{"tile_m", "128"}, {"multicast", "off"}}}},
      {std::string(2000, 'k'), {"tiled", {}}}};
  const std::string text = detail::format_tuning_file(entries);
  CHECK((parse_tuning_file(text) == entries));
  CHECK(parse_tuning_file(detail::format_tuning_file({})).empty());

  CHECK((parse_tuning_file("\xEF\xBB\xBFtuning_version: 1\r\nentries:\r\n"
                           "- {problem: a, kernel: b}\r\n...\r\n\r\n") ==
         detail::TuningEntries{{"a", {"b", {}}}}));

  // The last line break alone may be lost.
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    REQUIRE_THROWS_AS(parse_tuning_file(text.substr(0, size)), Error);
  }
  CHECK_THROWS_AS(parse_tuning_file("\x01\xff]{\n...\n"), Error);
  CHECK_THROWS_WITH(parse_tuning_file("tuning_version: 2\n...\n"), ContainsSubstring("must be 1"));
}

}  // namespace
}  // namespace cubedock

#include "runtime/support.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace cubedock::test {
namespace {

Config with_fixtures(std::vector<BackendConfig> backends = {}) {
  return {.plugins = {{fixture("plain").parent_path()}}, .backends = std::move(backends)};
}

PluginReport report_on(const std::vector<PluginReport>& reports, const fs::path& path) {
  const auto report = std::ranges::find(reports, path, &PluginReport::path);
  REQUIRE(report != reports.end());
  return *report;
}

TEST_CASE("a good plugin loads among broken ones, and each has its reason", "[loader]") {
  const TemporaryFolder folder;
  std::ofstream{folder / "empty.so"}.close();
  fs::copy(fixture("plain"), folder / "second.so");
  fs::create_symlink("loop", folder / "loop");  // Unreadable even to root.
  Config config = with_fixtures();
  for (const char* name : {"", "loop", "missing"})
    config.plugins.search_paths.push_back(folder / name);

  const auto reports = Runtime{config}.plugins();
  const auto check = [&](const fs::path& path, PluginStatus status, const std::string& reason) {
    CHECK(report_on(reports, path).status == status);
    CHECK_THAT(report_on(reports, path).reason, ContainsSubstring(reason));
  };
  check(fixture("plain"), PluginStatus::Loaded, "");
  check(folder / "second.so", PluginStatus::Shadowed, "fixture_plain.so");
  check(folder / "empty.so", PluginStatus::Failed, "it is empty");
  check(fixture("no_entry"), PluginStatus::Failed, "does not export cubedock_plugin_entry");
  check(fixture("lacks_dependency"), PluginStatus::Failed, "libabsent.so.7");
  check(fixture("other_major"), PluginStatus::Failed, "ABI 7.0, and this library has 1.");
  check(fixture("lacks_slot"), PluginStatus::Failed, "lacks 'copy'");
  check(fixture("no_device"), PluginStatus::Unavailable, "the card is unplugged");
  check(folder / "loop", PluginStatus::Failed, "cannot read the folder");
  check(folder / "missing", PluginStatus::Failed, "No such file or directory");
}

TEST_CASE("a plugin that does not load is not called unknown", "[loader]") {
  std::string log;
  Config config = with_fixtures({{"lacks_dependency"}, {"cpu"}});
  config.log.sink = [&](LogLevel, std::string_view message) { log += message; };
  CHECK(Runtime{config}.device().id() == "cpu:0");
  CHECK(log.empty());
  CHECK_THROWS_WITH(Runtime{config}.device("lacks_dependency"),
                    Catch::Matchers::StartsWith("lacks_dependency: cannot load") &&
                        ContainsSubstring("libabsent.so.7") &&
                        Catch::Matchers::EndsWith("No such file or directory"));

  config.backends[0].name = "metal";
  CHECK(Runtime{config}.device().id() == "cpu:0");
  CHECK_THAT(log, ContainsSubstring("unknown backend 'metal' (valid: "));
}

TEST_CASE("a plugin that was cut short is refused", "[loader]") {
  const TemporaryFolder folder;
  fs::copy(fixture("plain"), folder / "cut.so");
  fs::resize_file(folder / "cut.so", GENERATE(10, 100, 1000, 5000));
  const auto reports = Runtime{Config{.plugins = {{folder}}}}.plugins();
  CHECK(report_on(reports, folder / "cut.so").status == PluginStatus::Failed);
}

TEST_CASE("plugins come from CUBEDOCK_PLUGIN_PATH, never the current directory", "[loader]") {
  const fs::path before = fs::current_path();
  fs::current_path(fixture("plain").parent_path());
  {
    const ScopedVariable path{"CUBEDOCK_PLUGIN_PATH", "::"};
    CHECK_THROWS_WITH(Runtime{Config{}}.device("plain"),
                      ContainsSubstring("unknown backend 'plain'") &&
                          ContainsSubstring(library_folder() / "cubedock"));
  }
  fs::current_path(before);
  const ScopedVariable path{"CUBEDOCK_PLUGIN_PATH", "/missing:" + fixture("plain").string()};
  CHECK(Runtime{Config{}}.device("plain").id() == "plain:0");
}

TEST_CASE("only a list of preferences falls through", "[loader]") {
  CHECK(Runtime{with_fixtures({{"cannot_open"}, {"plain"}})}.device().id() == "plain:0");
  CHECK(Runtime{with_fixtures({{"no_device"}, {"rivals"}, {"cpu"}})}.device().id() == "rivals:0");
  CHECK_THROWS_WITH(Runtime{with_fixtures({{"no_device"}})}.device(),
                    ContainsSubstring("unplugged"));
  const Runtime runtime{with_fixtures({{"no_device"}, {"cpu"}})};
  CHECK_THROWS_WITH(runtime.device("no_device"), ContainsSubstring("unplugged"));
  CHECK_THROWS_WITH(runtime.device("cpu:1"), ContainsSubstring("there is no device cpu:1"));
  CHECK_THROWS_WITH(runtime.device("cpu:"), ContainsSubstring("BACKEND:INDEX"));
  CHECK_THROWS_WITH(runtime.device("cpi"), ContainsSubstring("did you mean 'cpu'"));
  CHECK_THROWS_WITH(Runtime{with_fixtures({{"rivals", {{"speed", "11"}}}, {"cpu"}})}.device(),
                    ContainsSubstring("unknown option 'speed'"));
}

TEST_CASE("a software device is the last resort", "[loader]") {
  CHECK(Runtime{with_fixtures({{"plain"}, {"cpu"}})}.device().id() == "cpu:0");
  CHECK(Runtime{with_fixtures({{"plain"}, {"no_device"}})}.device().id() == "plain:0");
  CHECK(Runtime{Config{}}.device().info().kind != DeviceKind::Software);
}

TEST_CASE("asking for cpu starts no other backend", "[loader]") {
  std::string log;
  Config config = with_fixtures();
  config.log = {LogLevel::Info, [&](LogLevel, std::string_view message) { log += message; }};
  const Runtime runtime{config};
  CHECK(runtime.device("cpu") == runtime.device("cpu:0"));
  CHECK_THAT(log, !ContainsSubstring("plain: started"));
  static_cast<void>(runtime.devices());
  CHECK_THAT(log, ContainsSubstring("plain: started"));
}

TEST_CASE("the required part alone gives tensors, whatever the table's length", "[loader]") {
  const Device device = Runtime{with_fixtures()}.device(GENERATE("plain", "shorter", "longer"));
  CHECK(device.extensions().empty());
  CHECK(device.info().memory_size == 0);

  const Stream stream = device.create_stream();
  const Tensor a = stream.upload<float>(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  stream.fill(a.sliced(1, 1, 2), 9);
  CHECK(stream.download<float>(a.transposed()) == std::vector<float>{1, 4, 9, 9, 3, 6});
  CHECK_THROWS_WITH(matmul(stream, a, a.transposed()), ContainsSubstring("not support matmul"));
  CHECK_THROWS_WITH(stream.copy(stream.allocate(DType::U8, {2, 3}), a),
                    ContainsSubstring("not support conversions from f32 to u8"));

  const Graph graph = device.record([&](const Stream& recorder) {
    CHECK_THROWS_WITH(recorder.fill(a, 1), ContainsSubstring("a fill cannot be recorded"));
    recorder.copy(a.sliced(1, 0, 1), a.sliced(1, 2, 3));
  });
  CHECK(stream.download<float>(a).front() == 1);
  stream.replay(graph);
  CHECK(stream.download<float>(a) == std::vector<float>{3, 9, 3, 6, 9, 6});
}

TEST_CASE("use in a forked child is a clear error", "[loader]") {
  std::optional<Stream> stream = Runtime{Config{}}.device("cpu").create_stream();
  Tensor a = stream->upload<float>(std::vector<float>{3}, {1, 1});
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    int refusals = 0;
    const auto attempt = [&](const auto& use) {
      try {
        use();
      } catch (const Error& error) {
        refusals += ContainsSubstring("forked").match(error.what()) ? 1 : 0;
      }
    };
    attempt([&] { return matmul(*stream, a, a); });
    attempt([&] { return stream->download<float>(a); });
    attempt([&] { stream->fill(a, 1); });
    attempt([&] { stream->synchronize(); });
    attempt([&] { return Runtime{Config{}}; });
    a = {};
    stream.reset();
    _exit(refusals);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK((WIFEXITED(status) && WEXITSTATUS(status) == 5));
  CHECK(stream->download<float>(a) == std::vector<float>{3});
}

}  // namespace
}  // namespace cubedock::test

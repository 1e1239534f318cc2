// Which device a config or an id leads to, and with which settings.
#include "runtime/support.hpp"

#include <algorithm>

namespace cubedock::test {
namespace {

/// rack:0 is integrated, rack:1 and rack:2 are discrete, and rack:3 is software.
Runtime with_rack(const std::string& yaml, const fs::path& folder = "/") {
  Config config = Config::parse(yaml, folder);
  config.plugins.search_paths = {fixture("rack")};
  return Runtime{config};
}

std::string chosen(const std::string& backends) {
  return with_rack("backends: " + backends).device().id();
}

TEST_CASE("an entry names a device by its index or a part of its name", "[deployment]") {
  CHECK(chosen("[rack]") == "rack:1");
  CHECK(chosen("['rack:0']") == "rack:0");
  CHECK(chosen("['rack:graphics']") == "rack:0");
  CHECK(chosen("['rack:ACME']") == "rack:1");
  CHECK(chosen("['rack:7600']") == "rack:2");
  CHECK(chosen("[{name: rack, device: RX 76}]") == "rack:2");
  CHECK(chosen("['rack:3', cpu]") == "rack:3");
}

TEST_CASE("an entry with no device is passed over, and the error lists what there is",
          "[deployment]") {
  CHECK(chosen("['rack:7', 'rack:H100', cpu, rack]") == "cpu:0");
  CHECK_THROWS_WITH(chosen("['rack:H100']"),
                    "there is no device rack:H100; rack has rack:0 (Acme Graphics), "
                    "rack:1 (Acme RX 7900), rack:2 (Acme RX 7600), rack:3 (softpipe)");
  CHECK_THROWS_WITH(chosen("['rack:7', 'cpu:1']"),
                    ContainsSubstring("no device rack:7") && ContainsSubstring("no device cpu:1"));
}

TEST_CASE("an id takes the same forms, whatever the list leaves out", "[deployment]") {
  const Runtime runtime = with_rack("backends: ['rack:0']");
  CHECK(runtime.device("rack").id() == "rack:0");
  CHECK(runtime.device("rack:rx 7600") == runtime.device("rack:2"));
  const auto devices = runtime.devices("rack");
  CHECK(devices.front().id == "rack:0");
  CHECK(std::ranges::count(devices, true, &DeviceDescription::is_listed) == 1);
}

TEST_CASE("a backend's devices are tried in order of preference", "[deployment]") {
  const auto refusing = [](const std::string& indices) {
    return with_rack("backends: [{name: rack, options: {refuse: " + indices + "}}]");
  };
  CHECK(refusing("1").device("rack").id() == "rack:2");
  CHECK(refusing("12").device("rack").id() == "rack:0");
  CHECK(refusing("12").device().id() == "rack:0");
  CHECK_THROWS_WITH(refusing("1").device("rack:1"), ContainsSubstring("no code for card 1"));
  CHECK_THROWS_WITH(refusing("12").device("rack:RX"),
                    ContainsSubstring("card 1") && ContainsSubstring("card 2"));
  CHECK_THROWS_WITH(refusing("1230").device(),
                    ContainsSubstring("card 1") && ContainsSubstring("card 2"));
}

TEST_CASE("a device that does not open leaves the trace's name to the next", "[deployment]") {
  const TemporaryFolder folder;
  const Runtime runtime = with_rack(
      "{backends: [{name: rack, options: {refuse: 1}}], memory: {trace: run.csv}}", folder);
  CHECK(runtime.device().config().memory.value().trace == folder / "run.csv");
}

TEST_CASE("a device has the sections of the first entry that matches it", "[deployment]") {
  const Runtime runtime = with_rack(R"(
backends:
  - {name: "rack:2", memory: {limit: 1 MiB}, options: {refuse: 3}}
  - {name: "rack:RX", memory: {limit: 2 MiB}}
memory: {limit: 3 MiB, layout: pitched})");
  CHECK(runtime.device("rack:2").memory_usage().limit == 1 << 20);
  CHECK(runtime.device("rack:1").memory_usage().limit == 2 << 20);
  CHECK(runtime.device("rack:0").memory_usage().limit == 3 << 20);
  const BackendConfig config = runtime.device("rack:1").config();
  CHECK(config.memory.value().layout == MemoryLayout::Pitched);
  CHECK(config.options.at("refuse") == "3");
}

TEST_CASE("cache.folder holds the tuned results", "[deployment]") {
  const TemporaryFolder folder;
  const ScopedVariable cache_home{"XDG_CACHE_HOME", folder / "unused"};
  Config config = Config::parse("{matmul: {select: autotune}, cache: {folder: kept}}", folder);
  config.plugins.search_paths = {fixture("rivals")};
  const Stream stream = Runtime{config}.device("rivals").create_stream();
  const Tensor a = stream.upload<float>(std::vector<float>{1, 2, 3, 4}, {2, 2});
  CHECK(stream.download<float>(matmul(stream, a, a)) == std::vector<float>{7, 10, 15, 22});
  CHECK(
      fs::directory_iterator{folder / "kept"} -> path().filename().string().starts_with("tuning-"));
  CHECK_FALSE(fs::exists(folder / "unused"));
}

}  // namespace
}  // namespace cubedock::test

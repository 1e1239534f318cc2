// What the runtime tells of its work: the timeline, the debug log, and the kernel cache's part.
#include "kernels.hpp"
#include "presets.hpp"
#include "runtime/support.hpp"

#include <nlohmann/json.hpp>

#include <fstream>
#include <map>

namespace cubedock::test {
namespace {

using nlohmann::json;

DEVICE_TEST_CASE("a trace has each command's time on its stream, and the memory", "[trace]") {
  const TemporaryFolder folder;
  Config config = base_config(device.backend());
  config.log.timeline = folder / "run.json";
  const Device traced = Runtime{config}.device(device.id());
  const auto events = [&] { return json::parse(std::ifstream{config.log.timeline}); };
  CHECK(events().is_array());

  const Stream first = traced.create_stream();
  const Stream second = traced.create_stream();
  const Kernel kernel = axpy_kernel(traced);
  {
    const Tensor a = filled(first, {256, 256}, 1);
    const Tensor d = matmul(first, a, a);
    axpy(second, kernel, a, d, 1);
    for (int fill = 0; fill < 600; ++fill) second.fill(d.sliced(0, 0, 1), fill);
  }
  traced.synchronize();

  std::map<std::string, std::vector<json>> named;
  std::map<int, double> busy_until;
  for (const json& event : events()) {
    named[event["name"]].push_back(event);
    if (event["ph"] != "X") continue;
    double& end = busy_until[event["tid"]];
    REQUIRE(event["ts"] >= end - 1e-4);
    end = event["ts"].get<double>() + event["dur"].get<double>();
  }
  CHECK_THAT(named["process_name"].at(0)["args"]["name"], ContainsSubstring(device.id()));
  CHECK(named["thread_name"].size() == 2);
  CHECK(named["fill"].size() == 601);

  const json& product = named["matmul"].at(0);
  const json& launch = named[kernel.name()].at(0);
  CHECK_THAT(product["args"]["detail"], ContainsSubstring("256") && ContainsSubstring(" runs "));
  CHECK(product["dur"] > 0);
  CHECK(launch["tid"] != product["tid"]);
  CHECK(launch["ts"] >= product["ts"].get<double>() + 0.5 * product["dur"].get<double>());
  CHECK(named["bytes"].at(1)["args"]["in use"] == 2 * 256 * 256 * 4);
  CHECK(named["bytes"].back()["args"]["in use"] == 0);
}

DEVICE_TEST_CASE("a drop queue's flushes show in the debug log and the timeline", "[trace]") {
  const TemporaryFolder folder;
  const auto messages = std::make_shared<std::string>();
  Config config = base_config(device.backend());
  config.backends[0].options.erase("validation");
  config.drop_queue = {.max_bytes_count = 0};
  config.log = {LogLevel::Debug, [=](LogLevel, std::string_view text) { *messages += text; },
                folder / "run.json"};
  const Stream stream = Runtime{config}.device(device.id()).create_stream();
  // The host would write a dense tensor in place, where it can reach it.
  const Tensor column = stream.allocate(DType::F32, {256, 2}).sliced(1, 0, 1);
  const std::vector<float> values(256);
  for (int upload = 0; upload < 3; ++upload) {
    stream.upload_into(column, std::as_bytes(std::span{values}));
  }
  stream.synchronize();

  CHECK_THAT(*messages,
             ContainsSubstring("stream 0 flushed its drop queue: 1 staged, 1 KiB in all"));
  int flushes = 0;
  for (const json& event : json::parse(std::ifstream{config.log.timeline})) {
    if (event["name"] != "drop queue flush") continue;
    ++flushes;
    CHECK(event["ph"] == "i");
    CHECK(event["tid"] == 1);
    CHECK_THAT(event["args"]["detail"], ContainsSubstring("1 KiB in all, after waiting"));
  }
  CHECK(flushes == 3);
}

DEVICE_TEST_CASE("a source is compiled once, and a bad cache costs only a warning",
                 "[trace][kernel]") {
  const std::optional<Code> code = source_of(device, "axpy");
  if (!code) SKIP(device.id() << " compiles no source");
  const TemporaryFolder folder;
  const ScopedVariable cache_home{"XDG_CACHE_HOME", folder};
  const auto messages = std::make_shared<std::string>();
  Config config = base_config(device.backend());
  config.backends[0].options.erase("validation");
  config.log = {LogLevel::Debug, [=](LogLevel, std::string_view text) { *messages += text; }};
  const Device own = Runtime{config}.device(device.id());
  const auto log_of_a_run = [&] {
    messages->clear();
    const Stream stream = own.create_stream();
    const Tensor y = filled(stream, {8}, 1);
    axpy(stream, axpy_kernel(own), y, y, 2);
    CHECK(holds_only(stream, y, 3));
    return *messages;
  };

  CHECK_THAT(log_of_a_run(),
             ContainsSubstring("compiling") && ContainsSubstring("1 x 1 x 1 cubes"));
  CHECK_THAT(log_of_a_run(), ContainsSubstring("was found compiled"));
  const fs::path file = fs::directory_iterator{folder / "cubedock/kernels"} -> path();
  for (const std::uint64_t size : {fs::file_size(file) - 1, std::uint64_t{0}}) {
    fs::resize_file(file, size);
    CHECK_THAT(log_of_a_run(), ContainsSubstring("is damaged"));
  }
  fs::remove_all(folder / "cubedock");
  std::ofstream{folder / "cubedock"} << "a file in the folder's place";
  CHECK_THAT(log_of_a_run(), ContainsSubstring("cannot write the kernel cache"));
}

}  // namespace
}  // namespace cubedock::test

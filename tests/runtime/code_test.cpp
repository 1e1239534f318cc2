// Reading code from files, and kernels that are C++ callables.
#include "support.hpp"

#include <fstream>
#include <future>
#include <memory>
#include <stdexcept>
#include <thread>

namespace cubedock::test {
namespace {

using namespace std::string_literals;

TEST_CASE("code is read as people save it", "[kernel]") {
  const TemporaryFolder folder;
  const auto read = [&](const char* name, const std::string& contents) {
    std::ofstream{folder / name, std::ios::binary} << contents;
    return Code::load(folder / name);
  };
  const Code shader = read("Add.COMP", "\xEF\xBB\xBF#version 450\r\n");
  CHECK(shader.format == "glsl");
  CHECK(shader.content == "#version 450\r\n");
  CHECK(read("add.ptx", ".version 8\0"s).content == ".version 8");
  CHECK(read("add.spv", "\xEF\xBB\xBF\0a\0"s).content == "\xEF\xBB\xBF\0a\0"s);
  CHECK(read("add.so", "ELF").content == folder / "add.so");

  CHECK_THROWS_WITH(read("wide.cu", "\xFF\xFE/\0/\0"s), ContainsSubstring("UTF-16"));
  CHECK_THROWS_WITH(read("add.txt", ""), ContainsSubstring("the known endings are .cu"));
  CHECK_THROWS_WITH(Code::load(folder / "absent.cu"), ContainsSubstring("No such file"));
  fs::create_directory(folder / "folder.cu");
  CHECK_THROWS_WITH(Code::load(folder / "folder.cu"), ContainsSubstring("directory"));
  fs::resize_file(folder / "add.spv", std::uint64_t{1} << 32U);
  CHECK_THROWS_WITH(Code::load(folder / "add.spv"), ContainsSubstring("limit of 256 MiB"));
}

TEST_CASE("a device's own endings come before the usual ones", "[kernel]") {
  const TemporaryFolder folder;
  const Config config{.plugins = {{fixture("compiler")}}, .backends = {{"compiler"}}};
  const Device device = Runtime{config}.device("compiler");
  const auto read = [&](const char* name) {
    std::ofstream{folder / name, std::ios::binary} << "\xEF\xBB\xBFone";
    const Code code = Code::load(folder / name, device);
    return code.format + " " + code.content;
  };
  CHECK(read("a.cu") == "text one");
  CHECK(read("a.Bytes") == "bytes \xEF\xBB\xBFone");
  CHECK(read("a.comp") == "glsl one");
  CHECK_THROWS_WITH(read("a.txt"), ContainsSubstring("the known endings are .cu .bytes .ptx"));
  CHECK_THROWS_WITH((Module{device, {.format = "bytes", .content = "x", .options = {"-O3"}}}),
                    ContainsSubstring("options are for a source"));
}

TEST_CASE("a callable's arguments are checked against its signature", "[kernel]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const Stream stream = device.create_stream();
  const Tensor y = stream.allocate(DType::F64, {1});
  const Kernel set{device, "set",
                   [](const Cube&, double* to, const double& value) { *to = value; }};
  CHECK_THROWS_WITH(
      launch(stream, set, {}, reads(y), 1.0),
      ContainsSubstring("argument 1 is a buffer to read, and it takes a buffer to write"));
  CHECK_THROWS_WITH(
      launch(stream, set, {}, writes(y), 1.0F),
      ContainsSubstring("argument 2 is a scalar of 4 bytes, and it takes a scalar of 8"));
  CHECK_THROWS_WITH(
      launch(Runtime{Config{}}.device("cpu").create_stream(), set, {}, writes(y), 1.0),
      ContainsSubstring("another runtime"));
  launch(stream, set, {}, writes(y), 1.5);
  CHECK(stream.download<double>(y) == std::vector{1.5});
}

TEST_CASE("a callable lives until its launches have finished", "[kernel]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const Stream stream = device.create_stream();
  std::promise<void> go;
  auto gate = std::make_shared<std::future<void>>(go.get_future());
  const std::weak_ptr<void> held = gate;
  launch(stream, Kernel{device, "wait", [gate = std::move(gate)](const Cube&) { gate->wait(); }},
         {});
  CHECK_FALSE(held.expired());
  go.set_value();
  stream.synchronize();
  CHECK(held.expired());
}

TEST_CASE("a list of arguments owns them", "[kernel]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const Stream stream = device.create_stream();
  using Large = std::array<double, 5>;
  double sum = 0;
  const Kernel add{device, "add", [&](const Cube&, const float* x, Large y) { sum = *x + y[4]; }};
  std::vector<KernelArgument> arguments;
  arguments.emplace_back(reads(stream.upload<float>(std::array{2.0F}, {1})));
  arguments.emplace_back(Large{0, 0, 0, 0, 5});
  launch_with(stream, add, {}, arguments);
  stream.synchronize();
  CHECK(sum == 7);
}

TEST_CASE("replays of a graph take turns, and synchronize outlasts a failure", "[kernel]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const std::array streams{device.create_stream(), device.create_stream(), device.create_stream()};
  int count = 0;
  const Graph graph = device.record([&](const Stream& recorder) {
    const auto slowly_count = [&](const Cube&) {
      const int seen = count;
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      count = seen + 1;
    };
    launch(recorder, Kernel{device, "count", slowly_count}, {});
  });
  launch(streams[0], Kernel{device, "bad", [](const Cube&) { throw std::range_error{"bad"}; }}, {});
  streams[1].replay(graph);
  streams[2].replay(graph);
  CHECK_THROWS_AS(device.synchronize(), Error);
  CHECK(count == 2);
}

TEST_CASE("a late failure names the commands that were unfinished", "[kernel]") {
  const TemporaryFolder folder;
  const Device device = Runtime{Config{.log = {.timeline = folder / "run.json"}}}.device("cpu");
  const Stream stream = device.create_stream();
  const Tensor y = stream.allocate(DType::F32, {1, 1});
  stream.fill(y, 1);
  stream.synchronize();
  static_cast<void>(matmul(stream, y, y));
  launch(
      stream,
      Kernel{device, "a \"bad\"\n\xFF one", [](const Cube&) { throw std::range_error{"too far"}; }},
      {});
  CHECK_THROWS_WITH(stream.synchronize(),
                    ContainsSubstring("(matmul, a \"bad\"") && ContainsSubstring("too far"));

  device.synchronize();
  std::ifstream file{folder / "run.json"};
  const std::string trace{std::istreambuf_iterator<char>{file}, {}};
  CHECK_THAT(trace, ContainsSubstring("\"a \\\"bad\\\"\\n\xEF\xBF\xBD one\""));
}

}  // namespace
}  // namespace cubedock::test

// The files that settings ask for: what they may replace, and who else is writing them.
#include "runtime/support.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <optional>
#include <set>
#include <thread>

namespace cubedock::test {
namespace {

std::string contents_of(const fs::path& file) {
  std::ifstream stream{file};
  return {std::istreambuf_iterator<char>{stream}, {}};
}

void fill_buffers(const Device& device, int count) {
  const Stream stream = device.create_stream();
  for (int i = 0; i < count; ++i) stream.fill(stream.allocate(DType::F32, {4}), 1);
}

struct Recorded {
  [[nodiscard]] Device open() const { return Runtime{config}.device("cpu"); }

  /// For each file with that ending, how many of its lines hold the text.
  [[nodiscard]] std::multiset<int> counts(const char* ending, const char* text) const {
    std::multiset<int> found;
    for (const fs::path& file : fs::directory_iterator{folder}) {
      if (file.extension() != ending) continue;
      std::ifstream lines{file};
      int count = 0;
      for (std::string line; std::getline(lines, line);) count += line.find(text) != line.npos;
      found.insert(count);
    }
    return found;
  }

  void date_files_back() const {
    for (const fs::path& file : fs::directory_iterator{folder}) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours{24});
    }
  }

  TemporaryFolder folder;
  Config config{.memory = {.trace = folder / "run.csv"},
                .log = {.level = LogLevel::Error, .timeline = folder / "run.json"}};
};

TEST_CASE_METHOD(Recorded, "runtimes that share a config each get whole files", "[output]") {
  {
    const std::array devices{open(), open(), open()};
    for (int turn = 1; turn <= 3; ++turn) fill_buffers(devices.at(turn - 1), 1000 * turn);
    fill_buffers(devices[0], 1);
  }
  CHECK(counts(".csv", ",") == std::multiset{1002, 2001, 3001});
  CHECK(counts(".json", "\"fill\"") == std::multiset{1001, 2000, 3000});
}

TEST_CASE_METHOD(Recorded, "a trace replaces the last run's, and no other file", "[output]") {
  fill_buffers(open(), 9);
  date_files_back();
  fill_buffers(open(), 2);
  CHECK(counts(".csv", ",") == std::multiset{3});
  CHECK(counts(".json", "\"fill\"") == std::multiset{2});

  const fs::path file = folder / GENERATE("run.csv", "run.json");
  const std::string text = GENERATE("#version 460\n", "[\n  1\n]\n", "id,lower,upper,size,m\n");
  std::ofstream{file} << text;
  CHECK_THROWS_WITH(fill_buffers(open(), 1), ContainsSubstring("it holds something else"));
  CHECK(contents_of(file) == text);
}

TEST_CASE_METHOD(Recorded, "files written since the process started are kept", "[output]") {
  // A file's time may lag behind the clock by a tick.
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  fill_buffers(open(), 9);
  fill_buffers(open(), 2);
  CHECK(counts(".csv", ",") == std::multiset{3, 10});
  CHECK(counts(".json", "\"fill\"") == std::multiset{2, 9});
}

TEST_CASE_METHOD(Recorded, "a synchronize leaves whole files, with what is live", "[output]") {
  const Device device = open();
  const Stream stream = device.create_stream();
  Tensor kept = stream.allocate(DType::F32, {5});
  stream.fill(kept, 1);
  stream.synchronize();
  CHECK(contents_of(folder / "run.csv") == "id,lower,upper,size\n0,0,1,20\n");
  CHECK(counts(".json", "\"fill\"") == std::multiset{1});

  static_cast<void>(stream.allocate(DType::F32, {1}));
  device.synchronize();
  CHECK(contents_of(folder / "run.csv") == "id,lower,upper,size\n1,1,2,4\n0,0,3,20\n");

  for (int i = 0; i < 10'000; ++i) static_cast<void>(stream.allocate(DType::F32, {1}));
  CHECK(contents_of(folder / "run.csv").ends_with(",20\n"));
  kept = {};
  stream.synchronize();
  CHECK(counts(".csv", ",") == std::multiset{10'003});
  CHECK(contents_of(folder / "run.csv").ends_with("\n0,0,20003,20\n"));
}

TEST_CASE_METHOD(Recorded, "a trace and a timeline cannot share a file", "[output]") {
  fs::create_symlink("run.csv", folder / "run.json");
  CHECK_THROWS_WITH(open(), ContainsSubstring("the file of log.timeline too"));
  CHECK(!fs::exists(folder / "run.csv"));
}

TEST_CASE_METHOD(Recorded, "a forked child neither writes nor keeps its parent's files",
                 "[output]") {
  std::optional<Device> device = open();
  fill_buffers(*device, 5);
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    device.reset();
    char byte = 0;
    _exit(read(ends[0], &byte, 1) == 1 ? 0 : 1);
  }
  device.reset();
  CHECK(counts(".csv", ",") == std::multiset{6});
  date_files_back();
  fill_buffers(open(), 2);
  CHECK(write(ends[1], "x", 1) == 1);
  CHECK(waitpid(child, nullptr, 0) == child);
  CHECK(counts(".csv", ",") == std::multiset{3});
  for (const int end : ends) close(end);
}

}  // namespace
}  // namespace cubedock::test

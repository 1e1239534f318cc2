#include "runtime/support.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <fstream>
#include <future>
#include <sstream>
#include <vector>

namespace cubedock::test {
namespace {

struct Rivals {
  Rivals() {
    config.plugins.search_paths = {fixture("rivals")};
    config.matmul.select = MatmulSelect::Autotune;
    config.log = {LogLevel::Debug, [this](LogLevel, std::string_view message) {
                    const std::scoped_lock lock{mutex};
                    log += message;
                  }};
  }

  [[nodiscard]] Device open() const { return Runtime{config}.device("rivals"); }

  static TensorLayout square(std::uint64_t side) { return {DType::F32, {side, side}}; }
  [[nodiscard]] MatmulSelection tune(std::uint64_t side) const {
    return tune_matmul(open(), square(side), square(side), square(side));
  }
  [[nodiscard]] std::string flaw_chosen(std::uint64_t side, std::uint64_t offset = 0) const {
    const TensorLayout a{DType::F32, {side, side}, {}, offset};
    return explain_matmul(open(), square(side), a, square(side)).chosen.params.at("flaw");
  }
  [[nodiscard]] fs::path cache_file() const {
    for (const auto& entry : fs::directory_iterator{folder / "cubedock"}) {
      if (entry.path().extension() == ".yaml") return entry.path();
    }
    return {};
  }

  /// Multiplies 4 x 4 ones.
  static void check_product(const Device& device) {
    const Stream stream = device.create_stream();
    const Tensor ones = stream.upload<float>(std::vector<float>(16, 1), {4, 4});
    CHECK(stream.download<float>(matmul(stream, ones, ones)) == std::vector<float>(16, 4));
  }

  TemporaryFolder folder;
  ScopedVariable cache_home{"XDG_CACHE_HOME", folder};
  Config config;
  std::mutex mutex;
  std::string log;
};

TEST_CASE_METHOD(Rivals, "tuning finds the fastest variant and drops a wrong one", "[tuning]") {
  CHECK(flaw_chosen(8) == "greedy");
  const MatmulSelection tuned = tune(8);
  CHECK(tuned.chosen.params.at("flaw") == "none");
  CHECK(tuned.candidates.size() == 3);
  CHECK_THAT(log, ContainsSubstring("drops naive {flaw: wrong}"));

  CHECK(flaw_chosen(8) == "none");
  CHECK(flaw_chosen(8, 4) == "greedy");  // Another alignment is another problem.
  config.matmul.rules = {{.kernel = "naive", .params = {{"flaw", "slow"}}}};
  CHECK(flaw_chosen(8) == "slow");
  config.matmul = {};
  CHECK(flaw_chosen(8) == "greedy");
}

TEST_CASE_METHOD(Rivals, "autotune tunes on the first call, and selects once", "[tuning]") {
  const Device device = open();
  check_product(device);
  CHECK_THAT(std::exchange(log, {}), ContainsSubstring("{flaw: none}: it was timed fastest"));
  check_product(device);
  CHECK(log.empty());
  check_product(open());
  CHECK_THAT(log, ContainsSubstring("{flaw: none}: it is in the tuning cache"));
}

TEST_CASE_METHOD(Rivals, "autotune tunes once for a bucket of sizes, and says so", "[tuning]") {
  config.log.level = LogLevel::Info;
  const Stream stream = open().create_stream();
  const auto tunes = [&](std::uint64_t m, std::uint64_t n) {
    const auto ones = [&](std::uint64_t rows, std::uint64_t columns) {
      return stream.upload<float>(std::vector<float>(rows * columns, 1), {rows, columns});
    };
    log.clear();
    CHECK(stream.download<float>(matmul(stream, ones(m, 4), ones(4, n))) ==
          std::vector<float>(m * n, 4));
    return log.find("rivals:0: tuning matmul of dtype f32") != std::string::npos;
  };
  CHECK(tunes(20, 64));
  for (std::uint64_t m = 17; m <= 32; ++m) CHECK(!tunes(m, 64));
  CHECK(!tunes(20, 60));
  CHECK(tunes(33, 64));
  CHECK(tunes(20, 56));  // The buckets of n are a quarter as wide.
}

TEST_CASE_METHOD(Rivals, "a tuned variant that cannot run gives way to its nearest", "[tuning]") {
  static_cast<void>(tune(4));
  std::stringstream text;
  text << std::ifstream{cache_file()}.rdbuf();
  std::string entries = text.str();
  std::ofstream{cache_file()} << entries.insert(entries.find("flaw: none"), "gone: 1, ");
  check_product(open());
  CHECK_THAT(log, ContainsSubstring("{flaw: none}: it is the nearest to one in the tuning cache"));
}

TEST_CASE_METHOD(Rivals, "a rule may set params alone", "[tuning]") {
  config.matmul.rules = {{.params = {{"flaw", "slow"}}}};
  CHECK(flaw_chosen(8) == "slow");
  CHECK(Config::parse(config.to_yaml()).matmul.rules.at(0).kernel.empty());
  config.matmul.rules = {{.params = {{"flaw", "tardy"}}}};
  CHECK_THROWS_WITH(flaw_chosen(8), ContainsSubstring("flaw cannot be tardy"));
  config.matmul.rules = {{.params = {{"flow", "slow"}}}};
  CHECK_THROWS_WITH(flaw_chosen(8), ContainsSubstring("did you mean 'flaw'"));
}

TEST_CASE_METHOD(Rivals, "facts reach the same choices as tensors", "[tuning]") {
  Facts facts{find_operation("matmul")};
  facts.set("dtype", "F32").set("m", 8).set("n", "8");
  CHECK_THROWS_WITH(complete_facts(facts), ContainsSubstring("k is not given"));
  CHECK_THROWS_WITH(facts.set("k", "eight"), ContainsSubstring("k is a whole number"));
  CHECK_THROWS_WITH(facts.set("layout", 4), ContainsSubstring("counts up to 3"));
  facts.set("k", 8);
  CHECK(complete_facts(facts).describe() ==
        "dtype f32, out_dtype f32, precision full, layout NN, batch 1, m 8, n 8, k 8");
  CHECK(work_of(facts).operation_count == 1024);
  CHECK(work_of(facts).byte_count == 768);
  CHECK(tune_operation(open(), facts).chosen.params.at("flaw") == "none");
  CHECK(flaw_chosen(8) == "none");

  const Stream stream = open().create_stream();
  const OperationTrial trial{stream, facts};
  for (const char* flaw : {"none", "wrong"}) {
    trial.reset();
    trial.run(stream, 0, {"naive", {{"flaw", flaw}}});
    CHECK(trial.check().fault.starts_with("D[0, 7, 7] is nan") == (flaw == std::string{"wrong"}));
  }
}

TEST_CASE_METHOD(Rivals, "variants that lack scratch memory give way", "[tuning]") {
  config.memory.limit = std::uint64_t{1} << 20;
  CHECK(tune(8).candidates.size() == 2);
  config.matmul = {};
  check_product(open());
  config.matmul.rules = {{.kernel = "naive", .params = {{"flaw", "greedy"}}}};
  const Stream stream = open().create_stream();
  const Tensor a = stream.allocate(DType::F32, {4, 4});
  CHECK_THROWS_WITH(matmul(stream, a, a), ContainsSubstring("out of memory"));
}

TEST_CASE_METHOD(Rivals, "runtimes that tune side by side keep every entry", "[tuning]") {
  std::vector<std::future<MatmulSelection>> tunings;
  for (std::uint64_t side = 2; side < 10; ++side) {
    tunings.push_back(std::async(std::launch::async, [this, side] { return tune(side); }));
  }
  for (auto& tuning : tunings) tuning.get();
  for (std::uint64_t side = 2; side < 10; ++side) CHECK(flaw_chosen(side) == "none");
}

TEST_CASE_METHOD(Rivals, "a damaged cache is a warning and a miss", "[tuning]") {
  static_cast<void>(tune(4));
  const fs::path file = cache_file();
  const int damage = GENERATE(0, 1, 2);
  if (damage == 0) fs::resize_file(file, fs::file_size(file) * 3 / 4);
  if (damage == 1) fs::resize_file(file, 0);
  if (damage == 2) std::ofstream{file} << "\x01{[garbage: *";
  CHECK(flaw_chosen(4) == "greedy");
  CHECK_THAT(log, ContainsSubstring("ignoring the tuning cache"));
  check_product(open());
  CHECK(flaw_chosen(4) == "none");
}

TEST_CASE_METHOD(Rivals, "tuning adds to the cache without reading it", "[tuning]") {
  static_cast<void>(tune(4));
  std::fstream{cache_file()}.seekp(31) << "damaged";
  const std::uintmax_t size = fs::file_size(cache_file());
  static_cast<void>(tune(5));
  CHECK(fs::file_size(cache_file()) > size);
  CHECK_THAT(log, !ContainsSubstring("ignoring"));

  check_product(open());
  CHECK_THAT(log, ContainsSubstring("ignoring the tuning cache"));
  CHECK(flaw_chosen(4) == "none");
}

TEST_CASE_METHOD(Rivals, "a full cache drops its oldest entries, and old caches go", "[tuning]") {
  static_cast<void>(tune(4));
  const fs::path file = cache_file();
  constexpr std::uintmax_t limit = 1 << 20;
  fs::resize_file(file, fs::file_size(file) - 4);
  for (std::ofstream entries{file, std::ios::app}; fs::file_size(file) < limit - 200;) {
    const auto length = std::min<std::uintmax_t>(limit - 150 - fs::file_size(file), 10'000) - 30;
    entries << "  - {problem: " << std::string(length, 'p') << ", kernel: naive}" << std::endl;
  }
  std::ofstream{file, std::ios::app} << "...\n";
  CHECK(flaw_chosen(4) == "none");
  for (const std::uint64_t side : {5, 6, 7}) static_cast<void>(tune(side));
  CHECK(fs::file_size(file) < limit * 2 / 3);
  CHECK(flaw_chosen(4) == "greedy");
  for (const std::uint64_t side : {5, 6, 7}) CHECK(flaw_chosen(side) == "none");

  fs::remove(file);
  for (int i = 0; i < 50; ++i) {
    const fs::path old =
        file.parent_path() / ("tuning-old-" + std::to_string(1'000'000'000'000'000 + i));
    std::ofstream{old}.close();
    fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours{1});
  }
  static_cast<void>(tune(4));
  CHECK(std::distance(fs::directory_iterator{file.parent_path()}, {}) == 32);
  CHECK(flaw_chosen(4) == "none");
}

TEST_CASE_METHOD(Rivals, "a cache that cannot be written is a warning", "[tuning]") {
  std::ofstream{folder / "cubedock"} << "a file where the folder should be";
  check_product(open());
  CHECK_THAT(log, ContainsSubstring("cannot write the tuning cache"));
}

}  // namespace
}  // namespace cubedock::test

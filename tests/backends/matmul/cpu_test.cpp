// What only the cpu backend promises: its options, and blocks of any size.
#include "matmul/families.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>

#include <random>

namespace cubedock::test {
namespace {

Device cpu_with(const Parameters& options) {
  Config config = base_config("cpu");
  config.backends[0].options = options;
  return Runtime{config}.device("cpu");
}

Bytes chosen_result(const Device& device, const Problem& problem) {
  Trial trial{device, problem};
  trial.check();
  return trial.output();
}

DEVICE_TEST_CASE("cpu: the thread count changes no bit", "[matmul][cpu]") {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  const std::vector<Problem> problems{
      {.m = 150, .n = 210, .k = 600, .values = Values::Reals},
      {.m = 3, .n = 700, .k = 300, .values = Values::Reals},
      {.m = 5, .n = 300, .k = 4500, .b = by_columns, .values = Values::Reals},
      {.m = 20, .n = 20, .k = 20000, .values = Values::Reals},
      {.a_batch = {900}, .m = 9, .n = 17, .k = 16, .values = Values::Reals}};
  for (const Problem& problem : problems) {
    const Bytes expected = chosen_result(device, problem);
    for (const char* threads : {"1", "3", "40"}) {
      INFO(problem.describe() << " on " << threads << " threads");
      CHECK((chosen_result(cpu_with({{"threads", threads}}), problem) == expected));
    }
  }
}

DEVICE_TEST_CASE("cpu: blocks of any size give the same bits", "[matmul][cpu]") {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  std::mt19937 random{1};
  for (const Storage& b : {by_rows, by_columns}) {
    const Problem problem{.m = 61, .n = 203, .k = 150, .b = b, .values = Values::Reals};
    Trial trial{device, problem};
    for (MatmulVariant variant : explain(device, problem).candidates) {
      trial.check(variant);
      const Bytes expected = trial.output();
      for (int run = 0; run < 8; ++run) {
        variant.params["tile_m"] = std::to_string(1 + random() % 70);
        variant.params["tile_n"] = std::to_string(1 + random() % 220);
        INFO(describe(variant));
        trial.check(variant);
        CHECK((trial.output() == expected));
      }
    }
  }
}

// The other tests cover the widest vectors that the processor has. This takes a third of their
// problems.
DEVICE_TEST_CASE("cpu: every kernel is right on narrower vectors", "[matmul][cpu]") {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  for (const char* bits : {"128", "256"}) {
    const Device narrow = cpu_with({{"max_vector_bits", bits}});
    if (narrow.info().driver == device.info().driver) continue;
    INFO(narrow.info().driver);
    std::mt19937 random{1};
    for (const DType dtype : input_types(narrow)) {
      for (const Family& family : families) {
        for (const Problem& problem : family.problems(dtype, narrow.info())) {
          if (random() % 3 != 0) continue;
          Trial trial{narrow, problem};
          for (const auto& variant : first_of_each_kernel(explain(narrow, problem).candidates)) {
            trial.check(variant);
          }
        }
      }
    }
  }
}

DEVICE_TEST_CASE("cpu: a bad option is refused by name", "[cpu]") {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  using Catch::Matchers::ContainsSubstring;
  CHECK_THROWS_WITH(cpu_with({{"threads", "0"}}), ContainsSubstring("threads must be"));
  CHECK_THROWS_WITH(cpu_with({{"max_vector_bits", "64"}}), ContainsSubstring("128 or 256 or 512"));
  CHECK_THROWS_WITH(cpu_with({{"thread", "2"}}), ContainsSubstring("unknown option 'thread'"));
}

}  // namespace
}  // namespace cubedock::test

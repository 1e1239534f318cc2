// What only the cpu backend promises: its options, and blocks of any size.
#include "matmul/families.hpp"
#include "matmul/trial.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <sys/mman.h>
#include <unistd.h>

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

/// A dense tensor that touches a page on which any access is a crash.
Tensor beside_guard_page(const Device& device, DType dtype, const Shape& shape, bool at_end) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = element_count(shape) * size_of(dtype), room = (size / page + 1) * page;
  void* mapping = mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* start = static_cast<std::byte*>(mapping) + page;
  REQUIRE(mprotect(start, room, PROT_READ | PROT_WRITE) == 0);
  return {wrap_buffer(device, {start + (at_end ? room - size : 0), size},
                      [=] { munmap(mapping, room + 2 * page); }),
          {dtype, shape}};
}

DEVICE_TEST_CASE("cpu: no kernel touches a byte outside its operands", "[matmul][cpu][variants]") {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  const Stream stream = device.create_stream();
  std::mt19937 random{1};
  const auto side = [&] { return std::uint64_t{1 + random() % (4U << random() % 6)}; };
  for (const DType dtype : input_types(device)) {
    for (int round = 0; round < 60; ++round) {
      const auto ones = [&](DType type, std::uint64_t rows, std::uint64_t columns) {
        const bool by_columns = random() % 2 == 0;
        const Tensor tensor = beside_guard_page(
            device, type, by_columns ? Shape{columns, rows} : Shape{rows, columns},
            random() % 4 != 0);
        stream.fill(tensor, 1);
        return by_columns ? tensor.transposed() : tensor;
      };
      const std::uint64_t m = side(), n = side(), k = side();
      const DType output = outputs_of(dtype).at(random() % outputs_of(dtype).size());
      const Tensor a = ones(dtype, m, k), b = ones(dtype, k, n), d = ones(output, m, n);
      const bool adds = round % 2 == 0;
      MatmulOptions options;
      if (adds) options = {.beta = 1, .c = ones(output, m, n), .bias = ones(output, 1, n)};
      const Tensor result = stream.allocate(DType::F32, {m, n});
      for (const MatmulVariant& variant :
           explain_matmul(device, d.layout(), a.layout(), b.layout(), options).candidates) {
        CAPTURE(to_string(dtype), m, n, k, describe(variant));
        MatmulOptions forced = options;
        forced.kernel = variant.kernel;
        forced.params = variant.params;
        stream.fill(d, 0);
        matmul_into(stream, d, a, b, forced);
        stream.copy(result, d);
        REQUIRE((stream.download<float>(result) ==
                 std::vector(m * n, static_cast<float>(adds ? k + 2 : k))));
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

#include "core/mock_memory.hpp"
#include "memory/pools/presets.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <string>
#include <utility>
#include <vector>

namespace cubedock::detail {
namespace {

using Catch::Matchers::ContainsSubstring;
using enum MemoryPoolsPreset;

struct Bench {
  explicit Bench(const MemoryConfig& config, bool has_virtual_memory = true)
      : storage(has_virtual_memory), manager("mock", storage, config) {}

  Buffer allocate(std::uint64_t size, StreamId stream_id = 0) {
    return manager.allocate(size, stream_id);
  }
  std::string pool_for(std::uint64_t size) { return Access::block(allocate(size))->pool->name; }
  MemoryCounters total() const { return manager.usage().total; }

  MockStorage storage;
  MockStream first{0};
  MemoryManager manager;
};

TEST_CASE("sub_slices is a ladder of sliced pools", "[pools]") {
  using Ladder = std::vector<std::pair<double, double>>;
  const auto ladder = [](std::uint64_t max_page_size, std::uint64_t alignment) {
    Ladder in_mib;
    for (const PoolConfig& pool : sub_slices_pools(max_page_size, alignment)) {
      const auto& sliced = std::get<SlicedPoolConfig>(pool);
      in_mib.emplace_back(static_cast<double>(sliced.page_size) / mib,
                          static_cast<double>(*sliced.max_slice_size) / mib);
    }
    return in_mib;
  };
  CHECK(ladder(16 * mib, 256).empty());
  CHECK(ladder(128 * mib, 256) == Ladder{{8, 2}, {32, 16}});
  CHECK(ladder(gib, 256) == Ladder{{16, 2}, {64, 16}, {256, 128}});
  CHECK(ladder(6 * gib, 512) == Ladder{{24, 1.5}, {96, 12}, {384, 96}, {1536, 768}});
  CHECK(ladder(20 * gib, 512) ==
        Ladder{{20, 0.625}, {80, 5}, {320, 40}, {1280, 320}, {5120, 2560}});
}

TEST_CASE("a request goes to the first pool that accepts it", "[pools]") {
  Bench bench{{.pools = SubSlices, .max_page_size = 128 * mib}};
  CHECK(bench.pool_for(2 * mib) == "sliced 8 MiB");
  CHECK(bench.pool_for(2 * mib + 1) == "sliced 32 MiB");
  CHECK(bench.pool_for(8 * mib * 4 / 5) == "sliced 32 MiB");
  CHECK(bench.pool_for(8 * mib * 4 / 5 + 1) == "sliced 8 MiB");
  CHECK(bench.pool_for(8 * mib) == "sliced 8 MiB");
  CHECK(bench.pool_for(8 * mib + 1) == "sliced 32 MiB");
  CHECK(bench.pool_for(17 * mib) == "exclusive");
  CHECK(bench.pool_for(128 * mib + 1) == "dedicated");
}

TEST_CASE("exclusive_pages has geometrically spaced buckets", "[pools]") {
  std::vector<std::uint64_t> limits;
  for (const PoolConfig& pool : exclusive_pages_pools(128 * mib, 256)) {
    limits.push_back(std::get<ExclusivePoolConfig>(pool).max_alloc_size);
  }
  REQUIRE(limits.size() == 24);
  limits.erase(limits.begin() + 5, limits.end() - 3);
  CHECK(limits == std::vector<std::uint64_t>{32768, 47104, 67584, 97024, 139264, 65116672, 93487104,
                                             134217728});
  CHECK(exclusive_pages_pools(40 * kib, 4096).size() == 3);
  CHECK(exclusive_pages_pools(4 * kib, 256).size() == 1);
  CHECK(exclusive_pages_pools(3 * gib, 256).back() ==
        PoolConfig{ExclusivePoolConfig{3 * gib, 20000}});
}

TEST_CASE("an exclusive page serves its bucket, and goes back when idle", "[pools]") {
  Bench bench{{.pools = ExclusivePages, .max_page_size = 128 * mib}};
  const std::uint64_t page = bench.allocate(40000).placement().page;
  CHECK(bench.total().bytes_reserved == 47104);
  CHECK(bench.allocate(47104).placement().page == page);
  for (int call = 0; call < 4999; ++call) bench.allocate(1);
  CHECK(bench.total().bytes_reserved == 47104 + 32768);
  bench.allocate(1);
  CHECK(bench.total().bytes_reserved == 32768);

  // Having missed the page once, the bucket keeps the next one through a pause as long.
  bench.allocate(40000);
  for (int call = 0; call < 6000; ++call) bench.allocate(1);
  CHECK(bench.total().bytes_reserved == 47104 + 32768);
  for (int call = 0; call < 20000; ++call) bench.allocate(1);
  CHECK(bench.total().bytes_reserved == 32768);
}

TEST_CASE("a full capped pool passes the request on", "[pools]") {
  const SlicedPoolConfig capped{.page_size = mib, .max_pool_size = 2 * mib};
  Bench bench{{.pools = std::vector<PoolConfig>{capped, ExclusivePoolConfig{mib / 2}}}};
  const std::vector buffers{bench.allocate(mib), bench.allocate(mib)};
  CHECK(bench.pool_for(mib / 2) == "exclusive 512 KiB");
  CHECK_THROWS_WITH(bench.allocate(mib), ContainsSubstring("max_pool_size"));
}

TEST_CASE("a preset takes what the pools ahead of it pass on", "[pools]") {
  const auto [preset, last] =
      GENERATE(std::pair{Elastic, "elastic"}, std::pair{SubSlices, "sliced 8 MiB"},
               std::pair{ExclusivePages, "exclusive"});
  const SlicedPoolConfig capped{.page_size = mib, .max_pool_size = mib};
  Bench bench{{.pools = std::vector<PoolConfig>{capped, preset}, .max_page_size = 128 * mib}};
  CHECK(bench.pool_for(1000) == "sliced 1 MiB");
  CHECK(bench.pool_for(mib + 1).starts_with(last));
  const Buffer whole_pool = bench.allocate(mib);
  CHECK(bench.pool_for(1000).starts_with(last));
}

TEST_CASE("a page too large to exist gives way to one of the exact size", "[pools]") {
  const PoolConfig pool = SlicedPoolConfig{unlimited};
  CHECK(Bench{{.pools = std::vector{pool}}}.pool_for(1000) == "dedicated");
}

TEST_CASE("a listed exclusive pool fits each page to its request", "[pools]") {
  Bench bench{{.pools = std::vector<PoolConfig>{ExclusivePoolConfig{2 * gib, 100}}}};
  std::vector buffers{bench.allocate(140 * mib), bench.allocate(140 * mib), bench.allocate(256)};
  CHECK(bench.total().bytes_reserved == 280 * mib + 256);
  buffers.clear();
  for (int call = 0; call < 99; ++call) bench.allocate(130 * mib);
  CHECK(bench.total().driver_calls == 3);
  for (int call = 0; call < 200; ++call) bench.allocate(256);
  CHECK(bench.total().bytes_reserved == 256);
}

TEST_CASE("the largest free block is found among holes of nearly its size", "[pools]") {
  Bench bench{{.pools = std::vector<PoolConfig>{SlicedPoolConfig{8 * mib}}}};
  std::vector<Buffer> holes, walls;
  for (const std::uint64_t size : {mib + 1024, mib + 2048, mib, mib - 3072}) {
    holes.push_back(bench.allocate(size));
    walls.push_back(bench.allocate(mib));
  }
  for (Buffer& hole : holes) hole = {};
  CHECK(bench.total().largest_free_block == mib + 2048);
}

TEST_CASE("free neighbours merge", "[pools]") {
  Bench bench{{.pools = std::vector<PoolConfig>{SlicedPoolConfig{3 * mib}}}};
  std::vector buffers{bench.allocate(mib), bench.allocate(mib), bench.allocate(mib)};
  buffers[0] = buffers[2] = {};
  CHECK(bench.total().largest_free_block == mib);
  buffers[1] = {};
  CHECK(bench.allocate(3 * mib).placement().page == 0);
  CHECK(bench.total().driver_calls == 1);
}

TEST_CASE("elastic unmaps gaps to make room", "[pools]") {
  Bench bench{{.limit = 64 * mib}};
  std::vector<Buffer> buffers;
  while (buffers.size() < 64) buffers.push_back(bench.allocate(mib));
  for (std::size_t i = 0; i < buffers.size(); i += 2) buffers[i] = {};
  CHECK(bench.allocate(32 * mib).size() == 32 * mib);
  CHECK(bench.total().peak_bytes_reserved == 64 * mib);
}

TEST_CASE("at its limit, elastic uses a gap that is backed", "[pools]") {
  constexpr std::uint64_t side = mib + MockStorage::granule / 2;
  Bench bench{{.limit = 2 * side + mib}};
  std::vector buffers{bench.allocate(side), bench.allocate(mib), bench.allocate(side)};
  bench.first.use(std::exchange(buffers[1], {}));
  buffers[1] = bench.allocate(mib - 256, 1);
  CHECK(buffers[1].placement().offset == side);
  CHECK(bench.allocate(256).placement().offset == side + mib - 256);
}

TEST_CASE("without virtual memory, elastic grows by pages that start small", "[pools]") {
  Bench bench{{}, false};
  std::vector buffers{bench.allocate(100)};
  CHECK(bench.total().bytes_reserved == 2 * mib);
  while (buffers.size() < 1000) buffers.push_back(bench.allocate(mib));
  CHECK(bench.total().driver_calls <= 48);
}

TEST_CASE("a buffer keeps little more than its own memory from others", "[pools]") {
  const auto preset = GENERATE(Elastic, SubSlices, ExclusivePages);
  const auto lifetime = GENERATE(Lifetime::Transient, Lifetime::Persistent);
  const auto size = GENERATE(as<std::uint64_t>{}, 10'000, mib, 10 * mib, 25 * mib);
  Bench bench{{.pools = preset, .limit = 400 * mib}, GENERATE(false, true)};
  CAPTURE(preset, lifetime, size);
  Buffer large = bench.manager.allocate(300 * mib, 0, lifetime);
  if (GENERATE(false, true)) large = {};
  const Buffer kept = bench.manager.allocate(size, 0, lifetime);
  large = {};
  CHECK(bench.allocate(350 * mib).size() == 350 * mib);
}

TEST_CASE("without virtual memory or a limit, trim leaves a small buffer a small page", "[pools]") {
  Bench bench{{}, false};
  bench.allocate(300 * mib);
  const Buffer kept = bench.allocate(10'000);
  bench.manager.trim();
  CHECK(bench.total().bytes_reserved == 2 * mib);
}

TEST_CASE("a stream joins the idle pieces of others before it touches new memory", "[pools]") {
  Bench bench{{}};
  std::vector<Buffer> buffers;
  for (StreamId piece = 0; piece < 12; ++piece) buffers.push_back(bench.allocate(mib, piece % 3));
  buffers.clear();
  CHECK(bench.allocate(12 * mib, 3).placement().offset == 0);
  CHECK(bench.total().bytes_reserved == 12 * mib);
}

TEST_CASE("reserved memory follows a buffer that grows or shrinks", "[pools]") {
  const MemoryPoolsPreset preset = GENERATE(Elastic, SubSlices, ExclusivePages);
  Bench bench{{.pools = preset}, GENERATE(true, false)};
  constexpr std::uint64_t steps = 2000, step = 100'000;
  // The ladder has one page of 1 GiB for the largest of these.
  const std::uint64_t most = preset == SubSlices ? gib : 3 * steps * step;
  for (const bool grows : {true, true, false}) {
    for (std::uint64_t i = 1; i <= steps; ++i) {
      bench.first.finished = bench.first.use(bench.allocate((grows ? i : steps + 1 - i) * step));
    }
    CHECK(bench.total().peak_bytes_reserved <= most);
    bench.manager.trim();
  }
}

TEST_CASE("pages that were busy as a buffer grew go back after a wait", "[pools]") {
  Bench bench{{.pools = GENERATE(Elastic, SubSlices, ExclusivePages)}, false};
  for (std::uint64_t size = mib; size <= 190 * mib; size += mib) {
    bench.first.use(bench.allocate(size));
  }
  CHECK(bench.first.finished == 0);
  bench.first.wait(bench.first.issued);
  bench.manager.catch_up();
  CHECK(bench.total().bytes_reserved <= 3 * bench.total().peak_bytes_in_use);
}

TEST_CASE("a cycle of sizes settles, however little of it is live at once", "[pools]") {
  Bench bench{{.pools = GENERATE(Elastic, SubSlices, ExclusivePages)}, false};
  const auto cycle = [&] {
    for (std::uint64_t size = kib; size < gib; size += size / 2) bench.allocate(size);
    return bench.total().driver_calls;
  };
  cycle();
  const std::uint64_t calls = cycle();
  CHECK(cycle() == calls);
}

TEST_CASE("under every preset", "[pools]") {
  Bench bench{{.pools = GENERATE(Elastic, SubSlices, ExclusivePages), .limit = 300 * mib}};

  SECTION("zero bytes reserve nothing") {
    CHECK(bench.allocate(0).size() == 0);
    CHECK(bench.total().driver_calls == 0);
  }
  SECTION("a stream reuses its own busy memory at once, and asks no fence") {
    bench.first.use(bench.allocate(5 * mib));
    const MemoryCounters before = bench.total();
    for (int round = 0; round < 10; ++round) bench.first.use(bench.allocate(5 * mib));
    CHECK(bench.total().driver_calls == before.driver_calls);
    CHECK(bench.first.questions == 0);
  }
  SECTION("another stream's busy memory does not hide a stream's own") {
    std::array others{MockStream{1}, MockStream{2}};
    for (const Buffer& buffer : {bench.allocate(mib), bench.allocate(mib)}) bench.first.use(buffer);
    const auto take_turns = [&] {
      for (MockStream& other : others) other.use(bench.allocate(mib, other.id()));
      return bench.total().driver_calls;
    };
    const std::uint64_t calls = take_turns();
    for (int round = 0; round < 100; ++round) REQUIRE(take_turns() == calls);
  }
  SECTION("a request whose page passes the limit waits for nothing once it is warm") {
    bench.first.use(bench.allocate(290 * mib));
    bench.first.use(bench.allocate(290 * mib));
    CHECK(bench.first.finished == 0);
  }
  SECTION("another stream gets memory that is not busy") {
    bench.first.use(bench.allocate(5 * mib));
    const Buffer other = bench.allocate(5 * mib, 1);
    CHECK(Access::block(other)->writes.empty());
    CHECK(bench.first.finished == 0);
  }
  SECTION("another stream reuses memory that has become idle") {
    bench.first.finished = bench.first.use(bench.allocate(5 * mib));
    const MemoryCounters before = bench.total();
    bench.allocate(5 * mib, 1);
    CHECK(bench.total().bytes_reserved == before.bytes_reserved);
  }
  SECTION("at the limit it waits for busy memory, and takes the exact size") {
    bench.first.use(bench.allocate(200 * mib));
    CHECK(bench.allocate(300 * mib, 1).size() == 300 * mib);
    CHECK(bench.first.finished == 1);
  }
  SECTION("out of memory gives the numbers, and the next call works") {
    const Buffer held = bench.allocate(250 * mib);
    CHECK_THROWS_WITH(bench.allocate(100 * mib), ContainsSubstring("requested 100 MiB") &&
                                                     ContainsSubstring("in use 250 MiB") &&
                                                     ContainsSubstring("reserved 2") &&
                                                     ContainsSubstring("limit 300 MiB") &&
                                                     ContainsSubstring("largest free block"));
    CHECK_THROWS_AS(bench.allocate(unlimited), Error);
    CHECK(bench.allocate(10 * mib).size() == 10 * mib);
  }
  SECTION("persistent data has pages of its own") {
    const Buffer weights = bench.manager.allocate(1000, 0, Lifetime::Persistent);
    CHECK(bench.allocate(1000).placement().page != weights.placement().page);
  }
}

}  // namespace
}  // namespace cubedock::detail

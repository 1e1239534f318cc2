// Random sequences on every kind of pool, against a list of what is live and what is in flight.
#include "core/mock_memory.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

namespace cubedock::detail {
namespace {

struct Span {
  cubedock_memory* memory;
  std::uint64_t begin;
  std::uint64_t end;

  [[nodiscard]] bool overlaps(const Span& other) const {
    return memory == other.memory && begin < other.end && other.begin < end;
  }
};

Span span_of(const Buffer& buffer) {
  const Block& block = *Access::block(buffer);
  return {block.page->memory.handle, block.offset, block.offset + buffer.size()};
}

class Model {
 public:
  Model(MockStorage& storage, const MemoryConfig& config, unsigned seed)
      : storage_(storage), manager_("mock", storage, config), random_(seed) {
    storage.on_release = [this](auto... span) { released_early_ |= is_needed({span...}); };
  }

  ~Model() {
    storage_.on_release = [](auto...) {};
  }

  void step() {
    MockStream& stream = streams_[random_() % streams_.size()];
    const std::uint64_t choice = random_() % 100;
    if (choice < 38 || live_.empty()) {
      allocate(stream);
    } else if (choice < 72) {
      std::swap(live_[random_() % live_.size()], live_.back());
      live_.pop_back();
    } else if (choice < 92) {
      const Buffer& buffer = live_[random_() % live_.size()];
      in_flight_.push_back({span_of(buffer), &stream, stream.use(buffer)});
    } else if (choice < 99) {
      stream.finished += random_() % (stream.issued - stream.finished + 1);
    } else {
      manager_.trim();
    }
    std::erase_if(in_flight_, [](const Flight& flight) { return flight.has_landed(); });
    REQUIRE_FALSE(released_early_);
    if (choice % 8 == 0) check_counters();
  }

  void finish() {
    CHECK(allocations_ > 500);
    live_.clear();
    manager_.trim();
    check_counters();
    CHECK(storage_.is_empty());
    CHECK_FALSE(released_early_);
  }

 private:
  struct Flight {
    Span span;
    MockStream* stream;
    std::uint64_t position;

    [[nodiscard]] bool has_landed() const { return stream->finished >= position; }
  };

  void allocate(MockStream& stream) {
    const std::uint64_t size = 1 + random_() % (std::uint64_t{1} << (4 + random_() % 20));
    const Lifetime lifetime = random_() % 10 == 0 ? Lifetime::Persistent : Lifetime::Transient;
    Buffer buffer;
    try {
      buffer = manager_.allocate(size, stream.id(), lifetime);
    } catch (const Error& refusal) {
      REQUIRE(refusal.code() == ErrorCode::OutOfMemory);
      return;
    }
    const Block& block = *Access::block(buffer);
    const Span span = span_of(buffer);
    REQUIRE((buffer.size() == size && block.offset % 256 == 0 && storage_.is_backed(block)));
    REQUIRE(
        std::ranges::none_of(live_, [&](const Buffer& b) { return span_of(b).overlaps(span); }));
    // Whoever touches the new buffer first must be made to follow all that still uses its memory.
    REQUIRE(std::ranges::all_of(in_flight_, [&](const Flight& flight) {
      return flight.has_landed() || !flight.span.overlaps(span) ||
             std::ranges::any_of(block.writes, [&](Use use) {
               return use.stream == flight.stream && use.position >= flight.position;
             });
    }));
    live_.push_back(std::move(buffer));
    ++allocations_;
  }

  [[nodiscard]] bool is_needed(const Span& span) const {
    return std::ranges::any_of(live_, [&](const Buffer& b) { return span_of(b).overlaps(span); }) ||
           std::ranges::any_of(in_flight_, [&](const Flight& flight) {
             return !flight.has_landed() && flight.span.overlaps(span);
           });
  }

  void check_counters() const {
    const MemoryUsage usage = manager_.usage();
    MemoryCounters expected{.allocations = live_.size(), .bytes_reserved = storage_.backed};
    for (const Buffer& buffer : live_) {
      expected.bytes_in_use += buffer.size();
      expected.bytes_padding += Access::block(buffer)->size - buffer.size();
    }
    for (const auto field : {&MemoryCounters::allocations, &MemoryCounters::bytes_in_use,
                             &MemoryCounters::bytes_padding, &MemoryCounters::bytes_reserved}) {
      std::uint64_t sum = 0;
      for (const PoolUsage& pool : usage.pools) sum += pool.counters.*field;
      REQUIRE(usage.total.*field == expected.*field);
      REQUIRE(sum == expected.*field);
    }
    REQUIRE(usage.total.peak_bytes_reserved <= usage.limit);
    REQUIRE(expected.bytes_in_use + expected.bytes_padding + usage.total.largest_free_block <=
            expected.bytes_reserved);
  }

  MockStorage& storage_;
  std::array<MockStream, 3> streams_{MockStream{0}, MockStream{1}, MockStream{2}};
  MemoryManager manager_;
  std::mt19937_64 random_;
  std::vector<Buffer> live_;
  std::vector<Flight> in_flight_;
  std::uint64_t allocations_ = 0;
  bool released_early_ = false;
};

TEST_CASE("pools agree with a simple model", "[pools]") {
  using Pools = decltype(MemoryConfig::pools);
  const std::vector<PoolConfig> custom{SlicedPoolConfig{mib, 64 * kib, 2 * mib},
                                       ExclusivePoolConfig{300'000, 50},
                                       SlicedPoolConfig{5'000'000}};
  const std::array<Pools, 5> all_pools{MemoryPoolsPreset::Elastic, MemoryPoolsPreset::Elastic,
                                       MemoryPoolsPreset::SubSlices,
                                       MemoryPoolsPreset::ExclusivePages, custom};
  const auto kind = GENERATE(0U, 1U, 2U, 3U, 4U);
  const auto pressure = GENERATE(0U, 1U, 2U);
  CAPTURE(kind, pressure);

  MockStorage storage{kind != 1};
  storage.traits.max_range_size = pressure == 2 ? 16 * mib : 0;
  MemoryConfig config{.pools = all_pools[kind], .max_page_size = kind == 2 ? 32 * mib : 4 * mib};
  if (pressure == 1) config.limit = 20 * mib;
  if (pressure == 2) storage.capacity = 20 * mib;

  Model model{storage, config, 10 * kind + pressure};
  for (int step = 0; step < 6000; ++step) model.step();
  model.finish();
}

}  // namespace
}  // namespace cubedock::detail

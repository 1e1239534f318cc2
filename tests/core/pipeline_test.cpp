// Buffers that pass from stream to stream, on a device that is never idle.
#include "core/mock_memory.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <algorithm>
#include <deque>
#include <random>
#include <vector>

namespace cubedock::detail {
namespace {

/// As on a GPU, a fence covers all that was issued when it was first asked for, and is never
/// reached at once. Nothing else tells the host how far the device is.
class FencedStream final : public StreamProgress {
 public:
  using StreamProgress::StreamProgress;

  bool poll(std::uint64_t position) override {
    for (; !fences_.empty() && fences_.front() <= finished; fences_.pop_front()) {
      note_reached(fences_.front());
    }
    if (known_reached(position)) return true;
    if (fences_.empty() || fences_.back() < position) fences_.push_back(issued);
    return false;
  }

  void wait(std::uint64_t position) override {
    finished = std::max(finished, position);
    note_reached(finished);
  }

  void read(const Buffer& buffer) { Access::block(buffer)->reads.add(Use{this, ++issued}); }

  void write(const Buffer& buffer) {
    Access::block(buffer)->writes.clear();
    Access::block(buffer)->writes.add(Use{this, ++issued});
  }

  std::uint64_t issued = 0;
  std::uint64_t finished = 0;

 private:
  std::deque<std::uint64_t> fences_;
};

/// Each stage reads what the one before wrote, and has a temporary of its own.
class Pipeline {
 public:
  Pipeline(Storage& storage, const MemoryConfig& config, unsigned seed)
      : manager_("mock", storage, config), random_(seed), sizes_vary_(seed % 2 == 1) {
    const StreamId streams = 2 + seed / 2 % 3;
    for (StreamId stream_id = 0; stream_id < streams; ++stream_id) streams_.emplace_back(stream_id);
    for (StreamId stage = 0, count = streams + random_() % 3; stage < count; ++stage) {
      const StreamId stream_id = stage % streams;
      const StreamId owner = random_() % 4 == 0 ? random_() % streams : stream_id;
      stages_.push_back({stream_id, owner, any_size(), any_size()});
    }
  }

  /// The device stays `lag` steps behind. Gives the most bytes that have been reserved.
  std::uint64_t run(int steps, std::size_t lag) {
    for (; steps > 0; --steps) {
      Buffer input;
      for (const Stage& stage : stages_) {
        FencedStream& stream = streams_[stage.stream_id];
        const Buffer temporary = allocate(stage.temporary_size, stage.stream_id);
        Buffer output = allocate(stage.output_size, stage.owner);
        stream.write(temporary);
        if (input.size() != 0) stream.read(input);
        stream.write(output);
        input = std::move(output);
      }
      ends_.emplace_back();
      for (const FencedStream& stream : streams_) ends_.back().push_back(stream.issued);
      if (ends_.size() <= lag) continue;
      for (FencedStream& stream : streams_) stream.finished = ends_.front()[stream.id()];
      ends_.pop_front();
    }
    return manager_.usage().total.peak_bytes_reserved;
  }

  [[nodiscard]] std::uint64_t bytes_per_step() const {
    std::uint64_t bytes = 0;
    for (const Stage& stage : stages_) bytes += stage.temporary_size + stage.output_size;
    return bytes;
  }

 private:
  struct Stage {
    StreamId stream_id;
    StreamId owner;  ///< Of its output.
    std::uint64_t temporary_size;
    std::uint64_t output_size;
  };

  std::uint64_t any_size() { return (kib + random_() % kib) << random_() % 15; }

  Buffer allocate(std::uint64_t most, StreamId stream_id) {
    return manager_.allocate(sizes_vary_ ? most - random_() % (most * 3 / 4) : most, stream_id);
  }

  std::deque<FencedStream> streams_;
  MemoryManager manager_;
  std::mt19937_64 random_;
  bool sizes_vary_;
  std::vector<Stage> stages_;
  std::deque<std::vector<std::uint64_t>> ends_;
};

TEST_CASE("a pipeline's reserved memory stops growing", "[pools]") {
  using enum MemoryPoolsPreset;
  using Pools = decltype(MemoryConfig::pools);
  const std::array<Pools, 5> all_pools{
      Elastic, Elastic, SubSlices, ExclusivePages,
      std::vector<PoolConfig>{SlicedPoolConfig{8 * mib, mib}, ExclusivePoolConfig{2 * gib, 5000}}};
  const auto kind = GENERATE(0U, 1U, 2U, 3U, 4U);
  const auto seed = GENERATE(range(0U, 24U));
  MockStorage storage{kind != 1};
  Pipeline pipeline{storage, {.pools = all_pools[kind], .max_page_size = 256 * mib}, seed};

  // In the last few, the host is so far ahead that holding back all its buffers would not do.
  const std::size_t lag = seed < 18 ? 1 + seed / 6 : 200;
  const std::uint64_t warm = pipeline.run(1500, lag);
  const std::uint64_t late = pipeline.run(4500, lag);
  const std::uint64_t step = pipeline.bytes_per_step();
  CAPTURE(kind, seed, warm, late, step);
  // Sizes that vary can still meet a worse case, and that can take one more page.
  CHECK(late <= (seed % 2 == 0 ? warm : warm * 3 / 2));
  // A listed exclusive pool keeps pages for each size that it has met.
  CHECK(late <= (kind == 4 ? 16 : 8) * step + 192 * mib);
}

}  // namespace
}  // namespace cubedock::detail

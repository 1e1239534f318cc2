#pragma once

#include "memory/heap/block_heap.hpp"
#include "memory/pools/pool.hpp"

#include <list>
#include <vector>

namespace cubedock::detail {

/// Slices address ranges far larger than the memory, and backs them granule by granule. A gap
/// between blocks costs only addresses once it is unmapped, so fragmentation cannot exhaust memory.
///
/// Placement ignores what is backed. A program that repeats itself therefore lands on the same
/// addresses again, and needs no more driver calls.
class VirtualPool final : public Pool {
 public:
  VirtualPool(PoolContext context, std::string name, std::uint64_t max_block_size);
  ~VirtualPool() override;

  [[nodiscard]] Block* reserve(std::uint64_t size, StreamId stream_id) override;
  void release(Block& block) noexcept override { heap_.give_back(block); }
  void trim(std::uint64_t wanted, Uses& pending) override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  struct Range : Page {
    /// Whether each granule is backed; those past the end are not.
    std::vector<bool> backed;
    /// Every byte below this offset is backed.
    std::uint64_t solid_end = 0;
  };

  /// Granules `first` up to, not including, `last`.
  struct Run {
    std::uint64_t first;
    std::uint64_t last;
  };

  struct Stretch {
    std::uint64_t offset;
    std::uint64_t size;
  };

  [[nodiscard]] static Range& range_of(const Block& block) {
    return static_cast<Range&>(*block.page);
  }
  [[nodiscard]] static std::vector<Run> runs(const Range& range, Run within, bool backed);

  Range& add_range(std::uint64_t request);
  Block& back_or_move(Block& block, StreamId stream_id);
  [[nodiscard]] Block* take_backed_gap(std::uint64_t size, StreamId stream_id);
  [[nodiscard]] Stretch longest_backed_stretch(const Block& block) const;
  [[nodiscard]] Run granules_of(const Block& block) const;
  void mark(Range& range, Run run, bool backed) const;
  [[nodiscard]] std::uint64_t bytes(Run run) const { return (run.last - run.first) * granule_; }
  void free_range(const Range& range);

  std::uint64_t granule_;
  BlockHeap heap_;
  std::list<Range> ranges_;
};

}  // namespace cubedock::detail

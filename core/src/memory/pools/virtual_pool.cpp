#include "memory/pools/virtual_pool.hpp"

#include "support/arithmetic.hpp"

#include <cubedock/error.hpp>

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t addresses_per_byte = 2;
constexpr std::uint64_t blocks_per_range = 16384;
constexpr std::uint64_t smallest_range = 4 * gib;
constexpr std::uint64_t largest_usual_range = 1024 * gib;

std::uint64_t max_range_size(const StorageProperties& properties) {
  const std::uint64_t most = properties.max_range_size != 0 ? properties.max_range_size : max_size;
  return most - most % properties.granule_size;
}

}  // namespace

VirtualPool::VirtualPool(PoolContext pool_context, std::string pool_name,
                         std::uint64_t max_block_size)
    : Pool(pool_context, std::move(pool_name),
           {.max = std::min(max_block_size, max_range_size(pool_context.source.properties()))}),
      granule_(context.source.properties().granule_size) {}

VirtualPool::~VirtualPool() {
  while (!ranges_.empty()) free_range(ranges_.front());
}

Block* VirtualPool::reserve(std::uint64_t size, StreamId stream_id) {
  Block* block = heap_.take(size, stream_id);
  if (block == nullptr) block = &heap_.take_from_new(add_range(size), size, stream_id);
  return block->end() <= range_of(*block).solid_end ? block : &back_or_move(*block, stream_id);
}

void VirtualPool::trim(std::uint64_t wanted, Uses& pending) {
  std::uint64_t released = 0;
  for (Block* block : heap_.idle_blocks(pending)) {
    Range& range = range_of(*block);
    if (wanted == unlimited && block->is_whole_page()) {
      heap_.remove(*block);
      free_range(range);
      continue;
    }
    // Blocks are taken from their low end, so their high end is needed last.
    auto backed = runs(range, {divide_up(block->offset, granule_), block->end() / granule_}, true);
    for (; released < wanted && !backed.empty(); backed.pop_back()) {
      Run run = backed.back();
      run.first = run.last - divide_up(std::min(bytes(run), wanted - released), granule_);
      context.source.decommit(counters, range, run.first * granule_, bytes(run));
      mark(range, run, false);
      released += bytes(run);
    }
  }
}

std::uint64_t VirtualPool::largest_free_block() const {
  return heap_.most_usable(context.source.properties().alignment,
                           [&](const Block& block) { return longest_backed_stretch(block).size; });
}

VirtualPool::Stretch VirtualPool::longest_backed_stretch(const Block& block) const {
  Stretch longest{};
  for (const Run run : runs(range_of(block), granules_of(block), true)) {
    const std::uint64_t offset = std::max(run.first * granule_, block.offset);
    const std::uint64_t size = std::min(run.last * granule_, block.end()) - offset;
    if (size > longest.size) longest = {offset, size};
  }
  return longest;
}

VirtualPool::Run VirtualPool::granules_of(const Block& block) const {
  return {block.offset / granule_, divide_up(block.end(), granule_)};
}

std::vector<VirtualPool::Run> VirtualPool::runs(const Range& range, Run within, bool backed) {
  std::vector<Run> found;
  if (backed) within.last = std::min<std::uint64_t>(within.last, range.backed.size());
  for (std::uint64_t granule = within.first; granule < within.last; ++granule) {
    if ((granule < range.backed.size() && range.backed[granule]) != backed) continue;
    if (found.empty() || found.back().last != granule) found.push_back({granule, granule});
    ++found.back().last;
  }
  return found;
}

[[gnu::noinline]] VirtualPool::Range& VirtualPool::add_range(std::uint64_t request) {
  const std::uint64_t most_in_use =
      std::min(context.source.limit(), saturating_multiply(sizes.max, blocks_per_range));
  const std::uint64_t usual =
      std::clamp(most_in_use * addresses_per_byte, smallest_range, largest_usual_range);
  const std::uint64_t size = std::min(align_up(std::max(request, usual), granule_),
                                      max_range_size(context.source.properties()));
  return ranges_.emplace_back(Range{context.source.reserve(counters, size), {}});
}

/// Near the limit, a gap that is backed already spares unmapping others, and may be all there is.
/// The block is live meanwhile, so making room for it cannot unmap the granules that it has.
[[gnu::noinline]] Block& VirtualPool::back_or_move(Block& block, StreamId stream_id) {
  Range& range = range_of(block);
  const std::vector<Run> missing = runs(range, granules_of(block), false);
  std::uint64_t needed = 0;
  for (const Run run : missing) needed += bytes(run);

  Block* gap = nullptr;
  try {
    if (needed > context.source.room()) gap = take_backed_gap(block.size, stream_id);
    if (gap == nullptr) {
      context.source.make_room(needed);
      for (const Run run : missing) {
        context.source.commit(counters, range, run.first * granule_, bytes(run));
        mark(range, run, true);
      }
      return block;
    }
  } catch (const Error& refusal) {
    const std::uint64_t size = block.size;
    heap_.give_back(block);
    if (refusal.code() == ErrorCode::OutOfMemory) gap = take_backed_gap(size, stream_id);
    if (gap == nullptr) throw;
    return *gap;
  }
  heap_.give_back(block);
  return *gap;
}

Block* VirtualPool::take_backed_gap(std::uint64_t size, StreamId stream_id) {
  Uses pending;
  std::vector<Block*> idle = heap_.idle_blocks(pending);
  for (; !idle.empty(); idle.pop_back()) {
    if (idle.back()->size < size) continue;
    const Stretch gap = longest_backed_stretch(*idle.back());
    if (gap.size >= size) return &heap_.take_at(*idle.back(), gap.offset, size, stream_id);
  }
  return nullptr;
}

void VirtualPool::mark(Range& range, Run run, bool backed) const {
  if (range.backed.size() < run.last) range.backed.resize(run.last);
  for (std::uint64_t granule = run.first; granule < run.last; ++granule) {
    range.backed[granule] = backed;
  }
  std::uint64_t solid = std::min(range.solid_end / granule_, run.first);
  while (solid < range.backed.size() && range.backed[solid]) ++solid;
  range.solid_end = solid * granule_;
}

void VirtualPool::free_range(const Range& range) {
  const auto granules = std::count(range.backed.begin(), range.backed.end(), true);
  context.source.free(counters, range, static_cast<std::uint64_t>(granules) * granule_);
  ranges_.remove_if([&](const Range& other) { return &other == &range; });
}

}  // namespace cubedock::detail

#include "memory/virtual_pool.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t addresses_per_byte = 2;
constexpr std::uint64_t smallest_range = 4 * gib;
constexpr std::uint64_t largest_usual_range = 1024 * gib;

std::uint64_t max_range_size(const StorageProperties& properties) {
  const std::uint64_t most = properties.max_range_size != 0 ? properties.max_range_size : max_size;
  return most - most % properties.granule_size;
}

}  // namespace

VirtualPool::VirtualPool(PoolContext pool_context, std::string pool_name)
    : Pool(pool_context, std::move(pool_name),
           {.max = max_range_size(pool_context.source.properties())}),
      granule_(context.source.properties().granule_size) {}

VirtualPool::~VirtualPool() {
  while (!ranges_.empty()) free_range(ranges_.front());
}

Block* VirtualPool::reserve(std::uint64_t size, Lane lane) {
  Block* block = heap_.take(size, lane);
  if (block == nullptr) block = &heap_.take_from_new(add_range(size), size, lane);
  if (block->end() > range_of(*block).solid_end) [[unlikely]] {
    back(*block);
  }
  return block;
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

/// The longest stretch that is both free and backed.
std::uint64_t VirtualPool::largest_free_block() const {
  std::uint64_t largest = 0;
  for (const Block* block : heap_.free_blocks()) {
    const Run touched{block->offset / granule_, divide_up(block->end(), granule_)};
    for (const Run run : runs(range_of(*block), touched, true)) {
      largest = std::max(largest, std::min(run.last * granule_, block->end()) -
                                      std::max(run.first * granule_, block->offset));
    }
  }
  return largest;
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
  const std::uint64_t usual =
      std::clamp(saturating_multiply(context.source.limit(), addresses_per_byte), smallest_range,
                 largest_usual_range);
  const std::uint64_t size = std::min(align_up(std::max(request, usual), granule_), sizes.max);
  return ranges_.emplace_back(Range{context.source.reserve(counters, size), {}});
}

/// The block is live meanwhile, so making room for it cannot unmap the granules that it has.
void VirtualPool::back(Block& block) {
  Range& range = range_of(block);
  try {
    const Run touched{block.offset / granule_, divide_up(block.end(), granule_)};
    const std::vector<Run> missing = runs(range, touched, false);
    std::uint64_t needed = 0;
    for (const Run run : missing) needed += bytes(run);
    context.source.make_room(needed);
    for (const Run run : missing) {
      context.source.commit(counters, range, run.first * granule_, bytes(run));
      mark(range, run, true);
    }
  } catch (...) {
    heap_.give_back(block);
    throw;
  }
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

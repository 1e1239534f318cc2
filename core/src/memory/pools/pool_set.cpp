#include "memory/pools/pool_set.hpp"

#include "memory/pools/dedicated_pool.hpp"
#include "memory/pools/exclusive_pool.hpp"
#include "memory/pools/paged_pool.hpp"
#include "memory/pools/presets.hpp"
#include "memory/pools/sliced_pool.hpp"
#include "memory/pools/virtual_pool.hpp"
#include "support/arithmetic.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

/// The largest page for blocks to share. One small block can keep such a page from all other uses,
/// so it is a small part of the limit.
std::uint64_t max_shared_page_size(std::uint64_t limit) {
  constexpr std::uint64_t step = 2 * mib;
  return std::max(limit / 16 / step * step, step);
}

std::string pool_name(const ExclusivePoolConfig& pool) {
  return "exclusive " + format_size(pool.max_alloc_size);
}

}  // namespace

PoolSet::PoolSet(const PoolContext& context, const MemoryConfig& config) : context_(context) {
  add_pools(config);
  for (std::size_t width = 1; width < first_candidate_.size(); ++width) {
    const std::uint64_t low = std::uint64_t{1} << (width - 1);
    first_candidate_[width] = std::ranges::find_if(
        transient, [&](const Pool* p) { return p->sizes.overlaps(low, low + (low - 1)); });
  }
}

template <class PoolType, class... Arguments>
PoolType* PoolSet::add_pool(std::string name, const Arguments&... arguments) {
  all.push_back(std::make_unique<PoolType>(context_, std::move(name), arguments...));
  return static_cast<PoolType*>(all.back().get());
}

Pool* PoolSet::add_elastic_pool(std::string name, std::uint64_t max_page_size) {
  if (context_.source.properties().granule_size != 0)
    return add_pool<VirtualPool>(std::move(name), unlimited);
  return add_pool<PagedPool>(
      std::move(name), std::min(max_page_size, max_shared_page_size(context_.source.limit())));
}

void PoolSet::add_pools(const MemoryConfig& config) {
  const std::uint64_t alignment = context_.source.properties().alignment;
  std::uint64_t page = std::min(config.max_page_size, max_size);
  if (const std::uint64_t most = context_.source.properties().max_allocation_size; most != 0) {
    page = std::min(page, most);
  }
  page = std::max(page - page % alignment, alignment);

  dedicated = add_pool<DedicatedPool>("dedicated");
  const auto* preset = std::get_if<MemoryPoolsPreset>(&config.pools);
  add_list(preset != nullptr ? std::vector<PoolConfig>{*preset}
                             : std::get<std::vector<PoolConfig>>(config.pools),
           page);
  if (persistent == nullptr) persistent = add_pool<DedicatedPool>("persistent");
}

void PoolSet::add_list(const std::vector<PoolConfig>& list, std::uint64_t max_page_size) {
  for (const PoolConfig& pool : list) {
    if (const auto* preset = std::get_if<MemoryPoolsPreset>(&pool)) {
      add_preset(*preset, max_page_size);
    } else if (const auto* sliced = std::get_if<SlicedPoolConfig>(&pool)) {
      transient.push_back(
          add_pool<SlicedPool>("sliced " + format_size(sliced->page_size), *sliced));
    } else {
      // Unlike the preset's buckets, a listed pool may take sizes that are far apart.
      const auto& exclusive = std::get<ExclusivePoolConfig>(pool);
      transient.push_back(add_pool<DedicatedPool>(pool_name(exclusive),
                                                  AcceptedSizes{.max = exclusive.max_alloc_size},
                                                  exclusive.dealloc_period.value_or(unlimited)));
    }
  }
}

void PoolSet::add_preset(MemoryPoolsPreset preset, std::uint64_t max_page_size) {
  const StorageProperties& storage = context_.source.properties();
  switch (preset) {
    case MemoryPoolsPreset::Elastic:
      if (storage.granule_size != 0) {
        // Among large blocks, a cached one would keep the gaps beside it from merging.
        transient.push_back(
            add_pool<VirtualPool>("elastic small", SmallBlockCache::max_block_size));
      }
      transient.push_back(add_elastic_pool("elastic", max_page_size));
      persistent = add_elastic_pool("persistent", max_page_size);
      break;
    case MemoryPoolsPreset::SubSlices: {
      // The ladder's largest page is a quarter of this, and it has none under 8 MiB.
      const std::uint64_t ladder = std::min(
          max_page_size, 4 * std::max(max_shared_page_size(context_.source.limit()), 8 * mib));
      add_list(sub_slices_pools(ladder, storage.alignment), max_page_size);
      // Its sizes span a factor of eight or more, too much for pages of one size.
      transient.push_back(
          add_pool<DedicatedPool>("exclusive", AcceptedSizes{.max = max_page_size}));
      break;
    }
    case MemoryPoolsPreset::ExclusivePages:
      for (const PoolConfig& pool : exclusive_pages_pools(max_page_size, storage.alignment)) {
        const auto& bucket = std::get<ExclusivePoolConfig>(pool);
        transient.push_back(add_pool<ExclusivePool>(pool_name(bucket), bucket));
      }
      break;
  }
}

}  // namespace cubedock::detail

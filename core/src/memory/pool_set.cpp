#include "memory/pool_set.hpp"

#include "memory/dedicated_pool.hpp"
#include "memory/exclusive_pool.hpp"
#include "memory/presets.hpp"
#include "memory/sliced_pool.hpp"
#include "memory/virtual_pool.hpp"
#include "support/arithmetic.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {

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
  return add_pool<SlicedPool>(std::move(name), SlicedPoolConfig{.page_size = max_page_size},
                              SlicedPool::Growth::StartSmall);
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
  if (preset != nullptr && *preset == MemoryPoolsPreset::Elastic) {
    if (context_.source.properties().granule_size != 0) {
      // Among large blocks, a shelved one would keep the gaps beside it from merging.
      transient.push_back(add_pool<VirtualPool>("elastic small", Shelf::max_block_size));
    }
    transient.push_back(add_elastic_pool("elastic", page));
    persistent = add_elastic_pool("persistent", page);
    return;
  }

  const std::vector<PoolConfig> list =
      preset == nullptr                         ? std::get<std::vector<PoolConfig>>(config.pools)
      : *preset == MemoryPoolsPreset::SubSlices ? sub_slices_pools(page, alignment)
                                                : exclusive_pages_pools(page, alignment);
  for (const PoolConfig& pool : list) {
    if (const auto* sliced = std::get_if<SlicedPoolConfig>(&pool)) {
      transient.push_back(add_pool<SlicedPool>("sliced " + format_size(sliced->page_size), *sliced,
                                               SlicedPool::Growth::WholePages));
    } else {
      const auto& bucket = std::get<ExclusivePoolConfig>(pool);
      transient.push_back(
          add_pool<ExclusivePool>("exclusive " + format_size(bucket.max_alloc_size), bucket));
    }
  }
  if (preset != nullptr && *preset == MemoryPoolsPreset::SubSlices) {
    // Its sizes span a factor of eight or more, too much for pages of one size.
    transient.push_back(add_pool<DedicatedPool>("exclusive", AcceptedSizes{.max = page}));
  }
  persistent = add_pool<DedicatedPool>("persistent");
}

}  // namespace cubedock::detail

#include "memory/memory_manager.hpp"

#include "memory/pools/dedicated_pool.hpp"
#include "memory/shared_bytes.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

/// Blocks are held back up to twice the most that was ever live, or this if it is more.
constexpr std::uint64_t least_held_bytes = 64 * mib;

std::uint64_t limit_in_bytes(const MemoryConfig& config, const StorageProperties& storage) {
  const auto* share = std::get_if<Percent>(&config.limit);
  const std::uint64_t memory_size = storage.memory_size != 0 ? storage.memory_size : max_size;
  if (share == nullptr) return std::min(std::get<std::uint64_t>(config.limit), memory_size);
  return static_cast<std::uint64_t>(static_cast<double>(memory_size) * (share->value / 100));
}

void count_allocation(MemoryCounters& counters, std::uint64_t size, std::uint64_t padding) {
  const auto add = [](std::uint64_t& value, std::uint64_t& peak, std::uint64_t amount) {
    value += amount;
    if (value > peak) [[unlikely]] {
      peak = value;
    }
  };
  add(counters.allocations, counters.peak_allocations, 1);
  add(counters.bytes_in_use, counters.peak_bytes_in_use, size);
  add(counters.bytes_padding, counters.peak_bytes_padding, padding);
}

void count_release(MemoryCounters& counters, std::uint64_t size, std::uint64_t padding) {
  --counters.allocations;
  counters.bytes_in_use -= size;
  counters.bytes_padding -= padding;
}

}  // namespace

MemoryManager::MemoryManager(std::string name, Storage& storage, const MemoryConfig& config,
                             const Log& log)
    : source_(storage, limit_in_bytes(config, storage.properties()), total_,
              [this](std::uint64_t wanted) { return !reclaim(wanted).empty(); }),
      pools_({*this, source_, clock_}, config),
      name_(std::move(name)) {
  if (!config.trace.empty()) trace_.emplace(config.trace, log);
  is_watched_ = trace_.has_value();
}

Buffer MemoryManager::allocate(std::uint64_t size, StreamId stream_id, Lifetime lifetime) {
  check_not_forked();
  if (size == 0) return {};
  Lock lock{lock_};
  if (++clock_ >= next_upkeep_ || size > source_.limit()) [[unlikely]] {
    prepare_for(size);
  }

  Block* block = nullptr;
  try {
    block = reserve(size, stream_id, lifetime);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
  }
  if (block == nullptr) block = &reserve_under_pressure(lock, size, stream_id, lifetime);

  block->stream_id = stream_id;
  block->manager = this;
  block->requested = size;
  block->references.store(1, std::memory_order_relaxed);
  if (total_.allocations == 0) owner_held_ = owner_.lock();
  const std::uint64_t padding = block->size - size;
  count_allocation(total_, size, padding);
  count_allocation(block->pool->counters, size, padding);
  if (is_watched_) [[unlikely]] {
    if (trace_) trace_->allocated(*block);
    if (observer_) observer_(total_);
  }
  return Access::make<Buffer>(block);
}

void MemoryManager::release(Block& block) noexcept {
  if (in_forked_child()) return;
  std::shared_ptr<void> owner;  // May be the last owner of this manager, so it outlives the lock.
  const Lock lock{lock_};
  const std::uint64_t size = block.requested;
  const std::uint64_t padding = block.size - size;
  count_release(total_, size, padding);
  count_release(block.pool->counters, size, padding);
  if (is_watched_) [[unlikely]] {
    if (trace_) trace_->released(block);
    if (observer_) observer_(total_);
  }
  if (block.shared == nullptr && block.writes.size() + block.reads.size() == 0) [[likely]] {
    block.pool->release(block);
  } else {
    hold_or_give_back(block);
  }
  if (total_.allocations == 0) owner = std::move(owner_held_);
}

[[gnu::noinline]] void MemoryManager::hold_or_give_back(Block& block) noexcept {
  if (block.shared != nullptr) block.shared->remove(block);
  block.writes.add(block.reads);
  block.reads.clear();
  const auto is_own = [&](Use use) { return use.stream->id() == block.stream_id; };
  if (!std::ranges::all_of(block.writes, is_own)) {
    block.writes.erase_if([](Use use) { return use.known_reached(); });
    Uses others = block.writes;
    others.erase_if(is_own);
    if (!others.empty()) {
      held_.add(others, &block, block.size);
      next_upkeep_ = 0;
      return;
    }
  }
  block.pool->release(block);
}

void MemoryManager::give_back_finished() {
  while (const std::optional<Block*> block = held_.take_finished()) hold_or_give_back(**block);
}

inline Block* MemoryManager::reserve_in(Pool& pool, std::uint64_t size, StreamId stream_id) {
  Block* block = pool.reserve(align_up(size, source_.properties().alignment), stream_id);
  if (block != nullptr) block->pool = &pool;
  return block;
}

/// Null where every pool that takes the size is at its cap.
[[gnu::always_inline]] inline Block* MemoryManager::reserve(std::uint64_t size, StreamId stream_id,
                                                            Lifetime lifetime) {
  if (lifetime == Lifetime::Persistent) {
    return reserve_in(
        pools_.persistent->sizes.overlaps(size, size) ? *pools_.persistent : *pools_.dedicated,
        size, stream_id);
  }
  bool capped = false;
  for (Pool* pool : pools_.candidates(size)) {
    if (!pool->sizes.overlaps(size, size)) continue;
    if (Block* block = reserve_in(*pool, size, stream_id)) return block;
    capped = true;
  }
  return capped ? nullptr : reserve_in(*pools_.dedicated, size, stream_id);
}

/// The page source has already released what was idle. This waits for the rest, then settles for
/// a page of the exact size, or for a gap in any pool that takes the size.
[[gnu::cold]] Block& MemoryManager::reserve_under_pressure(Lock& lock, std::uint64_t size,
                                                           StreamId stream_id, Lifetime lifetime) {
  // An earlier request of this size may have had to settle, and left its page.
  if (Block* block =
          pools_.dedicated->reuse(align_up(size, source_.properties().alignment), stream_id)) {
    block->pool = pools_.dedicated;
    return *block;
  }

  std::vector<Pool*> last_resorts{pools_.dedicated};
  for (Pool* pool : pools_.transient) {
    if (lifetime == Lifetime::Transient && pool->sizes.overlaps(size, size)) {
      last_resorts.push_back(pool);
    }
  }

  std::string cause;
  const auto attempt = [&](Pool* pool) -> Block* {
    try {
      return pool != nullptr ? reserve_in(*pool, size, stream_id)
                             : reserve(size, stream_id, lifetime);
    } catch (const Error& refusal) {
      if (refusal.code() != ErrorCode::OutOfMemory) throw;
      if (cause.empty()) cause = refusal.what();
      return nullptr;
    }
  };

  // Other threads can release busy memory during the wait, so there may be several rounds.
  int rounds_left = 16;
  Uses pending = reclaim(0);
  do {
    lock.unlock();
    pending.wait();
    lock.lock();
    pending = reclaim(0);
    cause.clear();
    if (Block* block = attempt(nullptr)) return *block;
    if (cause.empty()) continue;  // A cap is there to be kept.
    for (Pool* pool : last_resorts) {
      if (Block* block = attempt(pool)) return *block;
    }
  } while (!pending.empty() && total_.bytes_in_use + size <= source_.limit() && --rounds_left > 0);
  fail_out_of_memory(size, cause.empty() ? "its pools are at their max_pool_size" : cause);
}

Uses MemoryManager::reclaim(std::uint64_t wanted) {
  give_back_finished();
  Uses pending;
  held_.for_each([&](const Block* block) { pending.add(block->writes); });
  const std::uint64_t before = total_.bytes_reserved;
  for (const auto& pool : pools_.all) {
    const std::uint64_t released = std::min(wanted, before - total_.bytes_reserved);
    pool->trim(wanted == unlimited ? unlimited : wanted - released, pending);
  }
  return pending;
}

/// What only some allocations have to do first.
[[gnu::noinline]] void MemoryManager::prepare_for(std::uint64_t size) {
  if (size > source_.limit()) fail_out_of_memory(size, "that is more than the limit");
  if (trace_) trace_->prepare();

  // A fence is made when it is first asked for, and is seldom reached by then. To ask only when
  // memory runs short would therefore grow the pools each time.
  give_back_finished();
  // Where one stream runs ever further ahead of another, it had better wait on the device.
  while (held_.bytes() > std::max(least_held_bytes, 2 * total_.peak_bytes_in_use)) {
    Block& block = *held_.take_oldest();
    block.pool->release(block);
  }

  if (clock_ >= next_expiry_) {
    next_expiry_ = unlimited;
    for (const auto& pool : pools_.all) next_expiry_ = std::min(next_expiry_, pool->expire());
  }
  next_upkeep_ = held_.count() > 0 ? 0 : next_expiry_;
}

void MemoryManager::trim() {
  check_not_forked();
  Lock lock{lock_};
  const Uses pending = reclaim(0);
  lock.unlock();
  pending.wait();
  lock.lock();
  reclaim(unlimited);
  source_.start_afresh();
  if (observer_) observer_(total_);
}

MemoryUsage MemoryManager::usage() const {
  check_not_forked();
  const Lock lock{lock_};
  return usage_locked();
}

MemoryUsage MemoryManager::usage_locked() const {
  MemoryUsage usage{.total = total_, .limit = source_.limit()};
  const auto report = [&](const Pool* pool) {
    MemoryCounters counters = pool->counters;
    counters.largest_free_block = pool->largest_free_block();
    usage.total.largest_free_block =
        std::max(usage.total.largest_free_block, counters.largest_free_block);
    usage.pools.push_back({pool->name, counters});
  };
  std::ranges::for_each(pools_.transient, report);
  report(pools_.persistent);
  report(pools_.dedicated);
  return usage;
}

void MemoryManager::catch_up() {
  const Lock lock{lock_};
  if (trace_) trace_->flush();
  source_.finish_shedding();
}

void MemoryManager::finish_trace() {
  const Lock lock{lock_};
  if (trace_) trace_->finish();
}

void MemoryManager::fail_out_of_memory(std::uint64_t size, const std::string& cause) const {
  const MemoryUsage usage = usage_locked();
  fail(ErrorCode::OutOfMemory,
       "{}: out of memory: requested {} ({} bytes), in use {}, reserved {}, largest free block {}, "
       "limit {}; {}",
       name_, format_size(size), size, format_size(total_.bytes_in_use),
       format_size(total_.bytes_reserved), format_size(usage.total.largest_free_block),
       format_size(usage.limit), cause);
}

}  // namespace cubedock::detail

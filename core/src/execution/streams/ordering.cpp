#include "execution/streams/ordering.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

namespace cubedock::detail {

std::unique_lock<std::mutex> Ordering::begin(Queue& queue, std::span<const BlockAccess> accesses) {
  std::unique_lock lock{queue.mutex_};
  if (claim(queue, accesses)) [[unlikely]] {
    lock.unlock();
    lock = claim_across_queues(queue, accesses);
  }
  return lock;
}

void Ordering::follow(Queue& queue, Use use) {
  check_not_forked();
  if (use.timeline == &queue) return;
  auto& other = static_cast<Queue&>(*use.timeline);
  const std::scoped_lock both{queue.mutex_, other.mutex_};
  if (!queue.follows(use)) queue.follow(other, use.position);
}

bool Ordering::try_on_host(BlockAccess access, const std::function<void()>& touch) {
  Block& block = *access.block;
  const auto conflicts = [&] {
    Uses unfinished;
    unfinished.add(block.writes);
    if (access.writes) unfinished.add(block.reads);
    if (block.shared != nullptr) unfinished.add(shared_.conflicts(block, access.writes));
    return unfinished;
  };
  std::unique_lock lock{uses_};
  if (const Uses unfinished = conflicts(); !unfinished.empty()) {
    lock.unlock();
    if (!unfinished.poll()) return false;
    lock.lock();
  }
  if (!conflicts().empty() || block.is_on_host.exchange(true)) return false;
  lock.unlock();

  const auto hand_back = [](Block* held) {
    held->is_on_host = false;
    held->is_on_host.notify_all();
  };
  const std::unique_ptr<Block, decltype(hand_back)> held{&block};
  touch();
  return true;
}

void Ordering::share(Block& block) {
  const std::scoped_lock lock{uses_};
  shared_.add(block);
}

/// A queue stays locked once followed, so that it adds no new use and the loop ends. Queues are
/// always locked in the order of their lanes.
std::unique_lock<std::mutex> Ordering::claim_across_queues(Queue& queue,
                                                           std::span<const BlockAccess> accesses) {
  std::map<Lane, std::unique_lock<std::mutex>> locks;
  locks.try_emplace(queue.lane(), queue.mutex_);
  while (const std::optional<Use> use = claim(queue, accesses)) {
    auto& other = static_cast<Queue&>(*use->timeline);
    if (!locks.contains(other.lane())) {
      for (auto& [lane, lock] : locks) lock.unlock();
      locks.try_emplace(other.lane(), other.mutex_, std::defer_lock);
      for (auto& [lane, lock] : locks) lock.lock();
    }
    if (!queue.follows(*use)) queue.follow(other, use->position);
  }
  return std::move(locks.at(queue.lane()));
}

std::optional<Use> Ordering::claim(Queue& queue, std::span<const BlockAccess> accesses) {
  std::unique_lock lock{uses_};
  const auto is_on_host = [](BlockAccess access) { return access.block->is_on_host.load(); };
  while (std::ranges::any_of(accesses, is_on_host)) [[unlikely]] {
    lock.unlock();
    for (const BlockAccess& access : accesses) access.block->is_on_host.wait(true);
    lock.lock();
  }
  for (const auto& [block, writes] : accesses) {
    for (const Use& use : block->writes) {
      if (!queue.follows(use)) return use;
    }
    if (block->shared != nullptr) [[unlikely]] {
      for (const Use& use : shared_.conflicts(*block, writes)) {
        if (!queue.follows(use)) return use;
      }
    }
    if (!writes) continue;
    for (const Use& use : block->reads) {
      if (!queue.follows(use)) return use;
    }
  }

  const Use own{&queue, queue.issued() + 1};
  queue.issued_.store(own.position, std::memory_order_relaxed);
  for (const auto& [block, writes] : accesses) {
    if (writes) {
      block->writes.clear();
      block->reads.clear();
    }
    (writes ? block->writes : block->reads).add(own);
    if (block->shared != nullptr) [[unlikely]] {
      shared_.note(*block, own, writes);
    }
  }
  return std::nullopt;
}

}  // namespace cubedock::detail

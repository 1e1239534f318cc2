#include "execution/ordering.hpp"

#include <map>
#include <utility>

namespace cubedock::detail {

Command Ordering::begin(Queue& queue, std::span<const BlockAccess> accesses) {
  check_not_forked();
  std::unique_lock lock{queue.mutex_};
  if (claim(queue, accesses)) [[unlikely]] {
    lock.unlock();
    lock = claim_across_queues(queue, accesses);
  }
  return {std::move(lock), queue.stream_.get(), queue.issued()};
}

void Ordering::follow(Queue& queue, Use use) {
  check_not_forked();
  if (use.timeline == &queue) return;
  auto& other = static_cast<Queue&>(*use.timeline);
  const std::scoped_lock both{queue.mutex_, other.mutex_};
  if (!queue.follows(use)) queue.wait_on_device(other, use.position);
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
    if (!queue.follows(*use)) queue.wait_on_device(other, use->position);
  }
  return std::move(locks.at(queue.lane()));
}

std::optional<Use> Ordering::claim(Queue& queue, std::span<const BlockAccess> accesses) {
  const std::scoped_lock lock{uses_};
  for (const auto& [block, writes] : accesses) {
    for (const Use& use : block->writes) {
      if (!queue.follows(use)) return use;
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
    block->lane = queue.lane();
  }
  return std::nullopt;
}

}  // namespace cubedock::detail

#include "execution/streams/ordering.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

namespace cubedock::detail {

std::unique_lock<std::mutex> Ordering::begin(DeviceStream& stream,
                                             std::span<const BlockAccess> accesses) {
  std::unique_lock lock{stream.mutex_};
  if (claim(stream, accesses)) [[unlikely]] {
    lock.unlock();
    lock = claim_across_streams(stream, accesses);
  }
  return lock;
}

void Ordering::follow(DeviceStream& stream, Use use) {
  check_not_forked();
  if (use.stream == &stream) return;
  auto& other = static_cast<DeviceStream&>(*use.stream);
  const std::scoped_lock both{stream.mutex_, other.mutex_};
  if (!stream.follows(use)) stream.follow(other, use.position);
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
  has_shared_blocks_ = true;
  const std::scoped_lock lock{uses_};
  shared_.add(block);
}

/// A stream stays locked once followed, so that it adds no new use and the loop ends. Streams are
/// always locked in the order of their ids.
std::unique_lock<std::mutex> Ordering::claim_across_streams(DeviceStream& stream,
                                                            std::span<const BlockAccess> accesses) {
  std::map<StreamId, std::unique_lock<std::mutex>> locks;
  locks.try_emplace(stream.id(), stream.mutex_);
  while (const std::optional<Use> use = claim(stream, accesses)) {
    auto& other = static_cast<DeviceStream&>(*use->stream);
    if (!locks.contains(other.id())) {
      for (auto& [stream_id, lock] : locks) lock.unlock();
      locks.try_emplace(other.id(), other.mutex_, std::defer_lock);
      for (auto& [stream_id, lock] : locks) lock.lock();
    }
    if (!stream.follows(*use)) stream.follow(other, use->position);
  }
  return std::move(locks.at(stream.id()));
}

std::optional<Use> Ordering::claim(DeviceStream& stream, std::span<const BlockAccess> accesses) {
  std::unique_lock lock{uses_};
  const auto is_on_host = [](BlockAccess access) { return access.block->is_on_host.load(); };
  while (std::ranges::any_of(accesses, is_on_host)) [[unlikely]] {
    lock.unlock();
    for (const BlockAccess& access : accesses) access.block->is_on_host.wait(true);
    lock.lock();
  }
  for (const auto& [block, writes] : accesses) {
    for (const Use& use : block->writes) {
      if (!stream.follows(use)) return use;
    }
    if (block->shared != nullptr) [[unlikely]] {
      for (const Use& use : shared_.conflicts(*block, writes)) {
        if (!stream.follows(use)) return use;
      }
    }
    if (!writes) continue;
    for (const Use& use : block->reads) {
      if (!stream.follows(use)) return use;
    }
  }

  const Use own{&stream, stream.issued() + 1};
  stream.issued_.store(own.position, std::memory_order_relaxed);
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

// Keeps alive what a device may still read after the caller has let go of it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace cubedock {

/// Turns a limit off.
inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

/// A flush is due once either limit is reached; with a limit of 0, always.
struct FlushingPolicy {
  std::uint64_t max_bytes_count = 64;
  std::uint64_t max_bytes_size = std::uint64_t{64} << 20;

  [[nodiscard]] constexpr bool is_due(std::uint64_t count, std::uint64_t size) const {
    return (max_bytes_count != unlimited && count >= max_bytes_count) ||
           (max_bytes_size != unlimited && size >= max_bytes_size);
  }

  friend bool operator==(const FlushingPolicy&, const FlushingPolicy&) = default;
};

/// Holds a staged batch of items, and a pending batch behind a fence, so the host runs at most two
/// batches ahead of the device. An item is released by destroying it. A `Fence` has `wait()` and
/// `reached()`; when either throws, nothing is released. Not thread-safe.
template <class Item, class Fence>
class PendingDropQueue {
 public:
  explicit PendingDropQueue(FlushingPolicy policy = {}) : policy_(policy) {}

  void push(Item item, std::uint64_t size) {
    staged_.push_back(std::move(item));
    staged_size_ += size;
  }

  [[nodiscard]] bool should_flush() const { return policy_.is_due(staged_.size(), staged_size_); }

  /// Waits for the pending batch and releases it. The staged batch takes its place, behind
  /// `create_fence()`.
  template <class CreateFence>
  void flush(const CreateFence& create_fence) {
    if (fence_) fence_->wait();
    release_pending();
    fence_.emplace(create_fence());
    pending_.swap(staged_);
    staged_size_ = 0;
  }

  /// Releases the pending batch if its fence has passed. Does not block.
  void poll() {
    if (fence_ && fence_->reached()) release_pending();
  }

  /// Waits for both batches and releases them.
  template <class CreateFence>
  void drain(const CreateFence& create_fence) {
    if (!staged_.empty()) flush(create_fence);
    if (fence_) fence_->wait();
    release_pending();
  }

  [[nodiscard]] std::uint64_t staged_count() const { return staged_.size(); }
  [[nodiscard]] std::uint64_t staged_size() const { return staged_size_; }
  [[nodiscard]] std::uint64_t pending_count() const { return pending_.size(); }

 private:
  void release_pending() {
    pending_.clear();
    fence_.reset();
  }

  FlushingPolicy policy_;
  std::vector<Item> staged_;
  std::uint64_t staged_size_ = 0;
  std::vector<Item> pending_;
  std::optional<Fence> fence_;
};

}  // namespace cubedock

#include "memory/memory_manager.hpp"

#include <cubedock/buffer.hpp>

namespace cubedock {

Buffer::Buffer(const Buffer& other) noexcept : block_(other.block_) {
  if (block_ != nullptr) block_->references.fetch_add(1, std::memory_order_relaxed);
}

std::uint64_t Buffer::size() const noexcept { return block_ != nullptr ? block_->requested : 0; }

Placement Buffer::placement() const noexcept {
  return block_ != nullptr ? Placement{block_->page->id, block_->offset} : Placement{};
}

void Buffer::release() noexcept {
  // A sole owner has no one to race with, and is spared the atomic decrement.
  if (block_->references.load(std::memory_order_acquire) == 1 ||
      block_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    if (block_->pool == nullptr) return static_cast<detail::ForeignBlock*>(block_)->release();
    block_->manager->release(*block_);
  }
}

}  // namespace cubedock

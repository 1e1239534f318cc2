#include "memory/block_heap.hpp"

#include <algorithm>
#include <functional>

namespace cubedock::detail {
namespace {

/// Merging must not make one stream's free memory wait for another's work.
bool can_merge(const Block& block, const Block* neighbour) {
  return neighbour != nullptr && neighbour->is_free &&
         (neighbour->lane == block.lane || neighbour->writes.known_reached() ||
          block.writes.known_reached());
}

}  // namespace

Block* BlockHeap::take(std::uint64_t size, Lane lane) {
  add_lanes_up_to(lane);
  Block* own = lanes_[lane]->find(size);
  // Memory that another stream has finished with is better than memory never touched.
  if (own == nullptr || own->offset + size > own->page->frontier) [[unlikely]] {
    if (Block* other = take_from_other_lane(size, lane, own == nullptr)) return other;
    if (own == nullptr) return nullptr;
  }
  unlink(*own);
  return &carve(*own, size);
}

Block* BlockHeap::take_from_other_lane(std::uint64_t size, Lane lane, bool even_untouched) {
  Block* found = nullptr;
  Block* busy = nullptr;
  for (Lane other = 0; other < lanes_.size(); ++other) {
    Block* block = other != lane ? lanes_[other]->find(size) : nullptr;
    if (block == nullptr) continue;
    const std::uint64_t frontier = block->page->frontier;
    const bool touched = block->offset + size <= frontier;
    if (!touched && !even_untouched) continue;
    if (block->writes.poll()) {
      found = block;
      if (touched) break;
    } else if (frontier + size <= block->end()) {
      busy = block;
    }
  }

  if (found != nullptr) {
    unlink(*found);
  } else if (busy != nullptr && even_untouched) {
    // No stream uses the part of a block that lies past the frontier.
    unlink(*busy);
    found = busy;
    if (busy->offset < busy->page->frontier) {
      found = &split(*busy, busy->page->frontier - busy->offset);
      link(*busy);
    }
  } else {
    return nullptr;
  }
  found->writes.clear();
  found->lane = lane;
  return &carve(*found, size);
}

Block& BlockHeap::take_from_new(Page& page, std::uint64_t size, Lane lane) {
  add_lanes_up_to(lane);
  return carve(slab_.create(page, 0, page.size, lane), size);
}

void BlockHeap::give_back(Block& block) noexcept {
  add_lanes_up_to(block.lane);
  Block* merged = &block;
  if (can_merge(*merged, merged->before)) {
    unlink(*merged->before);
    merged = &merge(*merged->before, *merged);
  }
  if (can_merge(*merged, merged->after)) {
    unlink(*merged->after);
    merged = &merge(*merged, *merged->after);
  }
  link(*merged);
}

std::vector<Block*> BlockHeap::idle_blocks(Uses& pending) {
  std::vector<Block*> idle;
  for (Block* block : free_blocks()) {
    if (block->writes.poll()) {
      block->writes.clear();
      idle.push_back(block);
    } else {
      pending.add(block->writes);
    }
  }

  const auto is_idle = [](const Block* block) {
    return block != nullptr && block->is_free && block->writes.empty();
  };
  std::erase_if(idle, [&](const Block* block) { return is_idle(block->before); });
  for (Block* block : idle) {
    if (!is_idle(block->after)) continue;
    unlink(*block);
    while (is_idle(block->after)) {
      unlink(*block->after);
      merge(*block, *block->after);
    }
    link(*block);
  }
  std::ranges::stable_sort(idle, std::greater{}, &Block::size);
  return idle;
}

void BlockHeap::remove(Block& block) {
  unlink(block);
  slab_.recycle(block);
}

std::vector<Block*> BlockHeap::free_blocks() const {
  std::vector<Block*> blocks;
  for (const auto& index : lanes_) index->for_each([&](Block& block) { blocks.push_back(&block); });
  return blocks;
}

void BlockHeap::add_lanes_up_to(Lane lane) {
  while (lane >= lanes_.size()) [[unlikely]] {
    lanes_.push_back(std::make_unique<FreeIndex>());
  }
}

Block& BlockHeap::carve(Block& block, std::uint64_t size) {
  if (block.size > size) link(split(block, size));
  block.page->frontier = std::max(block.page->frontier, block.end());
  return block;
}

/// Cuts `block` down to `size`, and returns the rest.
Block& BlockHeap::split(Block& block, std::uint64_t size) {
  Block& rest = slab_.create(*block.page, block.offset + size, block.size - size, block.lane);
  rest.writes.add(block.writes);
  rest.before = &block;
  rest.after = block.after;
  if (rest.after != nullptr) rest.after->before = &rest;
  block.after = &rest;
  block.size = size;
  return rest;
}

Block& BlockHeap::merge(Block& lower, Block& upper) {
  if (lower.lane != upper.lane && lower.writes.known_reached()) lower.lane = upper.lane;
  lower.writes.add(upper.writes);
  lower.size += upper.size;
  lower.after = upper.after;
  if (lower.after != nullptr) lower.after->before = &lower;
  slab_.recycle(upper);
  return lower;
}

void BlockHeap::link(Block& block) {
  block.is_free = true;
  lanes_[block.lane]->insert(block);
}

void BlockHeap::unlink(Block& block) {
  block.is_free = false;
  lanes_[block.lane]->remove(block);
}

}  // namespace cubedock::detail

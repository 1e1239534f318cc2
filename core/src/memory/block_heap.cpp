#include "memory/block_heap.hpp"

#include <algorithm>
#include <functional>

namespace cubedock::detail {
namespace {

[[gnu::noinline]] bool is_either_idle(const Block& a, const Block& b) {
  return a.writes.known_reached() || b.writes.known_reached();
}

/// Merging must not make one stream's free memory wait for another's work.
bool can_merge(const Block& block, const Block* neighbour) {
  return neighbour != nullptr && neighbour->is_free &&
         (neighbour->lane == block.lane || is_either_idle(block, *neighbour));
}

void chain(Block* lower, Block* upper) {
  if (lower != nullptr) lower->after = upper;
  if (upper != nullptr) upper->before = lower;
}

}  // namespace

[[gnu::flatten]] Block* BlockHeap::take_from_index(std::uint64_t size, Lane lane) {
  if (lane >= lanes_.size()) add_lanes_up_to(lane);
  Block* found = lanes_[lane]->find(size);
  // Memory that another stream has finished with is better than memory never touched.
  if (found == nullptr || found->offset + size > found->page->frontier) [[unlikely]] {
    if (Block* other = adopt(size, lane, found == nullptr)) found = other;
    if (found == nullptr) return nullptr;
    found->page->frontier = std::max(found->page->frontier, found->offset + size);
  }
  return &carve(*found, size);
}

Block& BlockHeap::take_from_new(Page& page, std::uint64_t size, Lane lane) {
  Block& whole = slab_.create(page, 0, page.size, lane);
  link(whole);
  return take_at(whole, 0, size, lane);
}

Block& BlockHeap::take_at(Block& idle, std::uint64_t offset, std::uint64_t size, Lane lane) {
  move_to_lane(idle, lane);
  if (offset > idle.offset) link(carve(idle, offset - idle.offset));
  idle.page->frontier = std::max(idle.page->frontier, offset + size);
  ++live_;
  return carve(idle, size);
}

[[gnu::flatten]] void BlockHeap::merge_into_index(Block& block) noexcept {
  if (block.lane >= lanes_.size()) add_lanes_up_to(block.lane);
  if (Block* before = block.before; can_merge(block, before)) {
    absorb(*before, block);
    if (Block* after = before->after; can_merge(*before, after)) {
      unlink(*after);
      absorb(*before, *after);
    }
    lanes_[before->lane]->update(*before);
  } else if (Block* after = block.after; can_merge(block, after)) {
    absorb(*after, block);
    lanes_[after->lane]->update(*after);
  } else {
    link(block);
  }
}

void BlockHeap::clear_shelf() noexcept {
  shelf_.clear([this](Block& block) { merge_into_index(block); });
}

std::vector<Block*> BlockHeap::idle_blocks(Uses& pending) {
  clear_shelf();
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
    while (is_idle(block->after)) {
      unlink(*block->after);
      absorb(*block, *block->after);
    }
    lanes_[block->lane]->update(*block);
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

[[gnu::noinline]] void BlockHeap::add_lanes_up_to(Lane lane) {
  while (lane >= lanes_.size()) lanes_.push_back(std::make_unique<FreeIndex>());
}

/// Moves a free block that fits, and that no stream uses, from another lane into this one.
[[gnu::noinline]] Block* BlockHeap::adopt(std::uint64_t size, Lane lane, bool even_untouched) {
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
    } else if (even_untouched && frontier + size <= block->end()) {
      busy = block;
    }
  }

  if (found == nullptr && busy != nullptr) {
    // No stream uses the part of a block that lies past the frontier.
    found = busy;
    if (busy->offset < busy->page->frontier)
      link(carve(*busy, busy->page->frontier - busy->offset));
  }
  if (found == nullptr) return nullptr;
  found->writes.clear();
  move_to_lane(*found, lane);
  return found;
}

/// Takes the first bytes of a free block. The rest keeps its place in the index where it can.
Block& BlockHeap::carve(Block& free, std::uint64_t size) {
  if (free.size == size) {
    unlink(free);
    return free;
  }
  Block& taken = slab_.create(*free.page, free.offset, size, free.lane);
  taken.writes.add(free.writes);
  chain(free.before, &taken);
  chain(&taken, &free);
  free.offset += size;
  free.size -= size;
  lanes_[free.lane]->update(free);
  return taken;
}

/// Grows a free block over a neighbour that is in no index. The caller updates the index.
void BlockHeap::absorb(Block& free, Block& neighbour) {
  if (free.lane != neighbour.lane) [[unlikely]] {
    if (free.writes.known_reached()) move_to_lane(free, neighbour.lane);
  }
  free.writes.add(neighbour.writes);
  free.offset = std::min(free.offset, neighbour.offset);
  free.size += neighbour.size;
  chain(neighbour.before, neighbour.after);
  slab_.recycle(neighbour);
}

[[gnu::noinline]] void BlockHeap::move_to_lane(Block& free, Lane lane) {
  unlink(free);
  free.lane = lane;
  link(free);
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

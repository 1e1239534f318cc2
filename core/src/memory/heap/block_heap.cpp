#include "memory/heap/block_heap.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

namespace cubedock::detail {
namespace {

/// A survey of all free blocks is made seldom enough that it costs a request no more than this
/// many.
constexpr std::uint64_t blocks_surveyed_per_miss = 64;

/// A merged block has the latest uses of its parts. A stream that is never idle would keep for
/// good whatever it was allowed to take in from others.
bool can_merge(const Block& block, const Block* neighbour) {
  return neighbour != nullptr && neighbour->is_free && neighbour->lane == block.lane;
}

bool is_available(const Block* block, Lane lane) {
  return block != nullptr && block->is_free &&
         (block->lane == lane || block->writes.known_reached());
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
    if (lanes_.size() > 1) found = adopt(size, lane);
    if (found == nullptr) return nullptr;
    found->page->frontier = std::max(found->page->frontier, found->offset + size);
  }
  return &carve(*found, size);
}

Block& BlockHeap::take_from_new(Page& page, std::uint64_t size, Lane lane) {
  if (lane >= lanes_.size()) add_lanes_up_to(lane);
  Block& whole = slab_.create(page, 0, page.size, lane);
  link(whole);
  return take_at(whole, 0, size, lane);
}

Block& BlockHeap::take_at(Block& idle, std::uint64_t offset, std::uint64_t size, Lane lane) {
  if (lane >= lanes_.size()) add_lanes_up_to(lane);
  Block& own = accept({&idle, offset}, size, lane);
  own.page->frontier = std::max(own.page->frontier, offset + size);
  ++live_;
  return carve(own, size);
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
  while (!lanes_.empty() && lanes_.back()->empty()) lanes_.pop_back();
}

std::vector<Block*> BlockHeap::free_blocks() const {
  std::vector<Block*> blocks;
  for (const auto& index : lanes_) index->for_each([&](Block& block) { blocks.push_back(&block); });
  return blocks;
}

[[gnu::noinline]] void BlockHeap::add_lanes_up_to(Lane lane) {
  while (lane >= lanes_.size()) lanes_.push_back(std::make_unique<FreeIndex>());
}

/// Gives a free block of this lane that fits, having moved memory there if that touches less.
[[gnu::noinline]] Block* BlockHeap::adopt(std::uint64_t size, Lane lane) {
  Offer best;
  bool has_others = false;
  for (Lane each = 0; each < lanes_.size(); ++each) {
    has_others |= each != lane && !lanes_[each]->empty();
    Block* block = lanes_[each]->find(size);
    if (block == nullptr) continue;
    if (each != lane) static_cast<void>(block->writes.poll());
    if (const Offer offer = offer_of(*block, size, lane); offer.beats(best)) best = offer;
  }
  if (has_others &&
      (best.first == nullptr || (best.untouched > 0 && misses_until_survey_-- == 0))) {
    if (const Offer offer = survey(size, lane); offer.beats(best)) best = offer;
  }
  return best.first != nullptr ? &accept(best, size, lane) : nullptr;
}

bool BlockHeap::Offer::beats(const Offer& other) const {
  return first != nullptr && (other.first == nullptr ||
                              std::tie(untouched, size) < std::tie(other.untouched, other.size));
}

/// Empty where the request does not fit.
BlockHeap::Offer BlockHeap::offer_of(Block& first, std::uint64_t size, Lane lane) {
  const std::uint64_t frontier = first.page->frontier;
  // No stream uses the part of a block that lies past the frontier.
  const std::uint64_t offset = is_available(&first, lane) ? first.offset : frontier;
  const Block* last = &first;
  while (offset < first.end() && last->end() < offset + size && is_available(last->after, lane)) {
    last = last->after;
  }
  if (last->end() < offset + size) return {};
  return {&first, offset, std::max(offset + size, frontier) - frontier, last->end() - offset};
}

/// Finds what an index hides: an idle block behind a busy one, and neighbours of different lanes.
BlockHeap::Offer BlockHeap::survey(std::uint64_t size, Lane lane) {
  const std::vector<Block*> blocks = free_blocks();
  misses_until_survey_ = blocks.size() / blocks_surveyed_per_miss;
  Uses others;
  for (const Block* block : blocks) {
    if (block->lane != lane) others.add(block->writes);
  }
  for (const Use& use : others) static_cast<void>(use.poll());

  Offer best;
  for (Block* block : blocks) {
    if (is_available(block, lane) && is_available(block->before, lane)) continue;
    if (const Offer offer = offer_of(*block, size, lane); offer.beats(best)) best = offer;
  }
  return best;
}

/// Gives a free block of this lane that starts at the offer's offset and has at least `size` bytes.
Block& BlockHeap::accept(const Offer& offer, std::uint64_t size, Lane lane) {
  const std::uint64_t end = offer.offset + size;
  const auto take_over = [&](Block& block) -> Block& {
    if (block.lane == lane) return block;
    // A rest that no stream has touched is no loss to the other one.
    const bool leaves_rest = end < std::min(block.end(), block.page->frontier);
    Block& part = carve(block, leaves_rest ? end - block.offset : block.size);
    part.writes.clear();
    part.lane = lane;
    link(part);
    return part;
  };

  if (offer.offset > offer.first->offset) {
    link(carve(*offer.first, offer.offset - offer.first->offset));
  }
  Block& whole = take_over(*offer.first);
  while (whole.end() < end) {
    Block& next = take_over(*whole.after);
    unlink(next);
    absorb(whole, next);
  }
  lanes_[lane]->update(whole);
  return whole;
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
  free.writes.add(neighbour.writes);
  free.offset = std::min(free.offset, neighbour.offset);
  free.size += neighbour.size;
  chain(neighbour.before, neighbour.after);
  slab_.recycle(neighbour);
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

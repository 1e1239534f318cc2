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
  return neighbour != nullptr && neighbour->is_free && neighbour->stream_id == block.stream_id;
}

bool is_available(const Block* block, StreamId stream_id) {
  return block != nullptr && block->is_free &&
         (block->stream_id == stream_id || block->writes.known_reached());
}

void chain(Block* lower, Block* upper) {
  if (lower != nullptr) lower->after = upper;
  if (upper != nullptr) upper->before = lower;
}

}  // namespace

[[gnu::flatten]] Block* BlockHeap::take_from_index(std::uint64_t size, StreamId stream_id) {
  if (stream_id >= by_stream_.size()) add_streams_up_to(stream_id);
  Block* found = by_stream_[stream_id]->find(size);
  // Memory that another stream has finished with is better than memory never touched.
  if (found == nullptr || found->offset + size > found->page->frontier) [[unlikely]] {
    if (by_stream_.size() > 1) found = adopt(size, stream_id);
    if (found == nullptr) return nullptr;
    found->page->frontier = std::max(found->page->frontier, found->offset + size);
  }
  return &carve(*found, size);
}

Block& BlockHeap::take_from_new(Page& page, std::uint64_t size, StreamId stream_id) {
  if (stream_id >= by_stream_.size()) add_streams_up_to(stream_id);
  Block& whole = slab_.create(page, 0, page.size, stream_id);
  link(whole);
  return take_at(whole, 0, size, stream_id);
}

Block& BlockHeap::take_at(Block& idle, std::uint64_t offset, std::uint64_t size,
                          StreamId stream_id) {
  if (stream_id >= by_stream_.size()) add_streams_up_to(stream_id);
  Block& own = accept({&idle, offset}, size, stream_id);
  own.page->frontier = std::max(own.page->frontier, offset + size);
  ++live_;
  return carve(own, size);
}

[[gnu::flatten]] void BlockHeap::merge_into_index(Block& block) noexcept {
  if (block.stream_id >= by_stream_.size()) add_streams_up_to(block.stream_id);
  if (Block* before = block.before; can_merge(block, before)) {
    absorb(*before, block);
    if (Block* after = before->after; can_merge(*before, after)) {
      unlink(*after);
      absorb(*before, *after);
    }
    by_stream_[before->stream_id]->update(*before);
  } else if (Block* after = block.after; can_merge(block, after)) {
    absorb(*after, block);
    by_stream_[after->stream_id]->update(*after);
  } else {
    link(block);
  }
}

void BlockHeap::empty_cache() noexcept {
  cache_.clear([this](Block& block) { merge_into_index(block); });
}

std::vector<Block*> BlockHeap::idle_blocks(Uses& pending) {
  empty_cache();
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
    by_stream_[block->stream_id]->update(*block);
  }
  std::ranges::stable_sort(idle, std::greater{}, &Block::size);
  return idle;
}

void BlockHeap::remove(Block& block) {
  unlink(block);
  slab_.recycle(block);
  while (!by_stream_.empty() && by_stream_.back()->empty()) by_stream_.pop_back();
}

std::vector<Block*> BlockHeap::free_blocks() const {
  std::vector<Block*> blocks;
  for (const auto& index : by_stream_)
    index->for_each([&](Block& block) { blocks.push_back(&block); });
  return blocks;
}

[[gnu::noinline]] void BlockHeap::add_streams_up_to(StreamId stream_id) {
  while (stream_id >= by_stream_.size()) by_stream_.push_back(std::make_unique<FreeIndex>());
}

/// Gives a free block of this stream that fits, having moved memory there if that touches less.
[[gnu::noinline]] Block* BlockHeap::adopt(std::uint64_t size, StreamId stream_id) {
  Offer best;
  bool has_others = false;
  for (StreamId each = 0; each < by_stream_.size(); ++each) {
    has_others |= each != stream_id && !by_stream_[each]->empty();
    Block* block = by_stream_[each]->find(size);
    if (block == nullptr) continue;
    if (each != stream_id) static_cast<void>(block->writes.poll());
    if (const Offer offer = offer_of(*block, size, stream_id); offer.beats(best)) best = offer;
  }
  if (has_others &&
      (best.first == nullptr || (best.untouched > 0 && misses_until_survey_-- == 0))) {
    if (const Offer offer = survey(size, stream_id); offer.beats(best)) best = offer;
  }
  return best.first != nullptr ? &accept(best, size, stream_id) : nullptr;
}

bool BlockHeap::Offer::beats(const Offer& other) const {
  return first != nullptr && (other.first == nullptr ||
                              std::tie(untouched, size) < std::tie(other.untouched, other.size));
}

/// Empty where the request does not fit.
BlockHeap::Offer BlockHeap::offer_of(Block& first, std::uint64_t size, StreamId stream_id) {
  const std::uint64_t frontier = first.page->frontier;
  // No stream uses the part of a block that lies past the frontier.
  const std::uint64_t offset = is_available(&first, stream_id) ? first.offset : frontier;
  const Block* last = &first;
  while (offset < first.end() && last->end() < offset + size &&
         is_available(last->after, stream_id)) {
    last = last->after;
  }
  if (last->end() < offset + size) return {};
  return {&first, offset, std::max(offset + size, frontier) - frontier, last->end() - offset};
}

/// Finds what an index hides: an idle block behind a busy one, and neighbours of different streams.
BlockHeap::Offer BlockHeap::survey(std::uint64_t size, StreamId stream_id) {
  const std::vector<Block*> blocks = free_blocks();
  misses_until_survey_ = blocks.size() / blocks_surveyed_per_miss;
  Uses others;
  for (const Block* block : blocks) {
    if (block->stream_id != stream_id) others.add(block->writes);
  }
  for (const Use& use : others) static_cast<void>(use.poll());

  Offer best;
  for (Block* block : blocks) {
    if (is_available(block, stream_id) && is_available(block->before, stream_id)) continue;
    if (const Offer offer = offer_of(*block, size, stream_id); offer.beats(best)) best = offer;
  }
  return best;
}

/// Gives a free block of this stream that starts at the offer's offset and has at least `size`
/// bytes.
Block& BlockHeap::accept(const Offer& offer, std::uint64_t size, StreamId stream_id) {
  const std::uint64_t end = offer.offset + size;
  const auto take_over = [&](Block& block) -> Block& {
    if (block.stream_id == stream_id) return block;
    // A rest that no stream has touched is no loss to the other one.
    const bool leaves_rest = end < std::min(block.end(), block.page->frontier);
    Block& part = carve(block, leaves_rest ? end - block.offset : block.size);
    part.writes.clear();
    part.stream_id = stream_id;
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
  by_stream_[stream_id]->update(whole);
  return whole;
}

/// Takes the first bytes of a free block. The rest keeps its place in the index where it can.
Block& BlockHeap::carve(Block& free, std::uint64_t size) {
  if (free.size == size) {
    unlink(free);
    return free;
  }
  Block& taken = slab_.create(*free.page, free.offset, size, free.stream_id);
  taken.writes.add(free.writes);
  chain(free.before, &taken);
  chain(&taken, &free);
  free.offset += size;
  free.size -= size;
  by_stream_[free.stream_id]->update(free);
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
  by_stream_[block.stream_id]->insert(block);
}

void BlockHeap::unlink(Block& block) {
  block.is_free = false;
  by_stream_[block.stream_id]->remove(block);
}

}  // namespace cubedock::detail

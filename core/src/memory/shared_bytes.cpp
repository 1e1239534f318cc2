#include "memory/shared_bytes.hpp"

#include <iterator>
#include <mutex>

namespace cubedock::detail {
namespace {

constexpr std::size_t least_growth_between_sweeps = 64;

/// Unlike `Uses::add`, this keeps those that have finished, since they may have failed.
void add_all(Uses& to, const Uses& uses) {
  for (const Use& use : uses) to.add(use);
}

}  // namespace

void SharedBytes::add(Block& block) {
  if (block.shared != nullptr) return;
  const std::scoped_lock lock{lock_};
  for (auto [stretch, end] = stretches_of(block); stretch != end; ++stretch) {
    add_all(stretch->second.writes, block.writes);
    add_all(stretch->second.reads, block.reads);
  }
  block.shared = this;
}

void SharedBytes::remove(Block& block) {
  const std::scoped_lock lock{lock_};
  for (auto [stretch, end] = stretches_of(block); stretch != end; ++stretch) {
    block.writes.add(stretch->second.writes);
    block.reads.add(stretch->second.reads);
    stretch->second = {};
  }
  block.shared = nullptr;
}

Uses SharedBytes::conflicts(const Block& block, bool writes) {
  const std::scoped_lock lock{lock_};
  Uses found;
  for (auto [stretch, end] = stretches_of(block); stretch != end; ++stretch) {
    add_all(found, stretch->second.writes);
    if (writes) add_all(found, stretch->second.reads);
  }
  return found;
}

void SharedBytes::note(const Block& block, Use use, bool writes) {
  const std::scoped_lock lock{lock_};
  auto [stretch, end] = stretches_of(block);
  if (writes) {
    stretches_.erase(std::next(stretch), end);
    stretch->second = {};
    stretch->second.writes.add(use);
    return;
  }
  for (; stretch != end; ++stretch) stretch->second.reads.add(use);
}

auto SharedBytes::stretches_of(const Block& block)
    -> std::pair<Stretches::iterator, Stretches::iterator> {
  if (stretches_.size() >= sweep_at_) sweep();
  const RawMemory& page = block.page->memory;
  const std::uint64_t start = (page.object != 0 ? 0 : page.address) + block.offset;
  return {split_at({page.object, start}), split_at({page.object, start + block.requested})};
}

auto SharedBytes::split_at(Place place) -> Stretches::iterator {
  const auto next = stretches_.upper_bound(place);
  if (next == stretches_.begin()) return stretches_.try_emplace(next, place);
  const auto around = std::prev(next);
  return around->first == place ? around : stretches_.try_emplace(next, place, around->second);
}

/// Forgets the uses that nothing need follow any more, and joins the stretches that have none.
void SharedBytes::sweep() {
  const auto is_over = [](Use use) { return use.known_reached() && !use.stream->has_failed(); };
  bool follows_unused = true;
  for (auto stretch = stretches_.begin(); stretch != stretches_.end();) {
    auto& [writes, reads] = stretch->second;
    writes.erase_if(is_over);
    reads.erase_if(is_over);
    const bool is_unused = writes.empty() && reads.empty();
    stretch = is_unused && follows_unused ? stretches_.erase(stretch) : std::next(stretch);
    follows_unused = is_unused;
  }
  sweep_at_ = 2 * stretches_.size() + least_growth_between_sweeps;
}

}  // namespace cubedock::detail

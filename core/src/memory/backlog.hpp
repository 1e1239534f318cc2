#pragma once

#include "memory/stream_progress.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <utility>

namespace cubedock::detail {

/// Items that wait for streams to finish with them. Each is filed under its first unfinished
/// use, so a slow stream holds up only its own items, and a look costs one question to each stream.
template <class Item>
class Backlog {
 public:
  [[nodiscard]] std::size_t count() const { return entries_.size(); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// `uses` is not empty.
  void add(const Uses& uses, Item item, std::uint64_t size) {
    entries_.emplace(key_of(*uses.begin()), Entry{uses, std::move(item), size, added_++});
    bytes_ += size;
  }

  /// Any item whose uses have finished. Never waits.
  [[nodiscard]] std::optional<Item> take_finished() {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const Uses& uses = entry->second.uses;
      const auto busy = std::ranges::find_if_not(uses, &Use::poll);
      if (busy == uses.end()) return take(entry);
      if (key_of(*busy) == entry->first) {
        entry = first_of_next_stream(entry);
        continue;
      }
      const Key next = key_of(*busy);
      auto node = entries_.extract(entry++);
      node.key() = next;
      entries_.insert(std::move(node));
    }
    return std::nullopt;
  }

  /// These two are for a backlog that is not empty, and mean the item that has waited longest of
  /// those that each stream finishes first.
  [[nodiscard]] Uses uses_of_oldest() { return oldest()->second.uses; }
  [[nodiscard]] Item take_oldest() { return take(oldest()); }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const auto& [key, entry] : entries_) visit(entry.item);
  }

 private:
  struct Entry {
    Uses uses;
    Item item;
    std::uint64_t size;
    std::uint64_t number;
  };

  using Key = std::pair<StreamId, std::uint64_t>;
  using Entries = std::multimap<Key, Entry>;
  using Iterator = typename Entries::iterator;

  static Key key_of(Use use) { return {use.stream->id(), use.position}; }

  Iterator first_of_next_stream(Iterator entry) {
    return entries_.upper_bound({entry->first.first, std::numeric_limits<std::uint64_t>::max()});
  }

  Iterator oldest() {
    auto found = entries_.begin();
    for (auto entry = found; entry != entries_.end(); entry = first_of_next_stream(entry)) {
      if (entry->second.number < found->second.number) found = entry;
    }
    return found;
  }

  Item take(Iterator entry) {
    bytes_ -= entry->second.size;
    return std::move(entries_.extract(entry).mapped().item);
  }

  Entries entries_;
  std::uint64_t bytes_ = 0;
  std::uint64_t added_ = 0;
};

}  // namespace cubedock::detail

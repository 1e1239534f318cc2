#include "operation/call_cache.hpp"

#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

namespace cubedock::detail {
namespace {

/// A program that makes more kinds of call than this starts its cache afresh.
constexpr std::size_t max_prepared_calls = 16384;

/// Writes a key's words into room that is known to be enough, and hashes them.
struct KeyWriter {
  std::uint64_t* next;
  std::uint64_t hash = 0;

  void mix(std::uint64_t word) { hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15; }

  void add(std::uint64_t word) {
    *next++ = word;
    mix(word);
  }

  void add(std::uint64_t first, std::uint64_t second) {
    *next++ = first;
    *next++ = second;
    mix(first ^ std::rotl(second, 32));
  }

  void add(std::string_view text) {
    add(text.size());
    for (std::size_t start = 0; start < text.size(); start += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &text[start], std::min(sizeof word, text.size() - start));
      add(word);
    }
  }
};

std::size_t room_for(std::string_view text) { return 2 + text.size() / sizeof(std::uint64_t); }

std::size_t room_for(const Call& call) {
  std::size_t room =
      3 + call.settings.size() + call.operands.size() * (1 + 2 * max_rank) + room_for(call.kernel);
  for (const auto& [name, value] : call.params) room += room_for(name) + room_for(value);
  return room;
}

}  // namespace

CallKey::CallKey(const Call& call, Preference preference) {
  std::uint64_t* start = usual_room_.data();
  if (const std::size_t room = room_for(call); room > usual_room_.size()) [[unlikely]] {
    large_room_.resize(room);
    start = large_room_.data();
  }
  KeyWriter key{start + 1};
  key.add(reinterpret_cast<std::uintptr_t>(&call.operation));
  key.add(static_cast<std::uint64_t>(preference) | std::uint64_t{call.is_stand_in} << 1U |
          call.settings.size() << 8U | call.operands.size() << 32U);
  for (const std::uint64_t setting : call.settings) key.add(setting);
  for (const View* view : call.operands) {
    if (view == nullptr) {
      *key.next++ = 0;
      continue;
    }
    const std::size_t rank = view->rank;
    key.add(view->alignment() | rank << 8U | static_cast<std::uint64_t>(view->dtype) << 32U);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      key.add(view->shape[axis], view->strides[axis]);
    }
  }
  if (!call.kernel.empty() || !call.params.empty()) {
    key.add(call.kernel);
    for (const auto& [name, value] : call.params) {
      key.add(name);
      key.add(value);
    }
  }
  *start = key.hash;
  words_ = {start, key.next};
}

[[gnu::flatten]] std::shared_ptr<const PreparedCall> CallCache::find(const CallKey& key) {
  const std::scoped_lock lock{lock_};
  const auto entry = entries_.find(key.words());
  return entry != entries_.end() ? entry->second : nullptr;
}

std::shared_ptr<const PreparedCall> CallCache::store(const CallKey& key, PreparedCall prepared) {
  std::vector<std::uint64_t> words(key.words().begin(), key.words().end());
  // No plan is destroyed under the lock, since that calls the plugin.
  const auto entry = std::make_shared<const PreparedCall>(std::move(prepared));
  decltype(entries_) forgotten;
  const std::scoped_lock lock{lock_};
  if (entries_.size() >= max_prepared_calls) forgotten.swap(entries_);
  return entries_.try_emplace(std::move(words), entry).first->second;
}

}  // namespace cubedock::detail

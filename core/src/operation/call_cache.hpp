#pragma once

#include "operation/issue.hpp"
#include "support/spin_lock.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace cubedock::detail {

/// Which of the variants that are allowed for a call it gets.
enum class Preference : std::uint8_t { Fastest, LeastScratch };

/// All that a plan depends on, as a row of words.
class CallKey {
 public:
  CallKey(const Call& call, Preference preference);
  CallKey(const CallKey&) = delete;
  CallKey& operator=(const CallKey&) = delete;

  /// The first is a hash of the others.
  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_; }

 private:
  std::array<std::uint64_t, 256> usual_room_;
  std::vector<std::uint64_t> large_room_;
  std::span<const std::uint64_t> words_;
};

/// The prepared calls of one device. Any thread may call it.
class CallCache {
 public:
  /// Null for a new kind of call.
  [[nodiscard]] std::shared_ptr<const PreparedCall> find(const CallKey& key);
  /// Gives what is stored, which is another thread's if that came first.
  std::shared_ptr<const PreparedCall> store(const CallKey& key, PreparedCall prepared);

 private:
  using Words = std::span<const std::uint64_t>;

  struct Hash {
    using is_transparent = void;
    std::size_t operator()(Words words) const noexcept { return words.front(); }
  };

  struct Equal {
    using is_transparent = void;
    bool operator()(Words a, Words b) const noexcept {
      return std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size());
    }
  };

  SpinLock lock_;
  std::unordered_map<std::vector<std::uint64_t>, std::shared_ptr<const PreparedCall>, Hash, Equal>
      entries_;
};

}  // namespace cubedock::detail

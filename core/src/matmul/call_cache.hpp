#pragma once

#include "execution/streams/stream_state.hpp"
#include "matmul/call.hpp"
#include "matmul/run.hpp"
#include "support/spin_lock.hpp"

#include <boost/container/small_vector.hpp>

#include <memory>
#include <unordered_map>

namespace cubedock::detail {

/// Remembers which plan ran on operands of given layouts. A call like an earlier one then needs no
/// reduction to a problem, and only the checks that depend on addresses. Any thread may call it.
class CallCache {
 public:
  /// False, with nothing done, for a new kind of call and for one that may have to be refused.
  [[nodiscard]] bool try_issue(StreamState& stream, const Operands& operands,
                               const MatmulOptions& options);
  /// Does nothing unless the call is one run of the plan on the operands as they were given.
  void remember(const Operands& operands, const MatmulOptions& options, const MatmulCall& call,
                std::shared_ptr<const MatmulPlan> plan);

 private:
  /// All that a plan depends on.
  class Key {
   public:
    Key(const Operands& operands, const MatmulOptions& options);

    friend bool operator==(const Key&, const Key&) = default;

    struct Hash {
      std::size_t operator()(const Key& key) const noexcept { return key.hash_; }
    };

   private:
    void add(std::uint64_t word);

    std::uint64_t hash_ = 0;
    boost::container::small_vector<std::uint64_t, 40> words_;
  };

  struct Entry {
    std::shared_ptr<const MatmulPlan> plan;
    bool is_transposed = false;
  };

  [[nodiscard]] Entry find(const Key& key);

  SpinLock lock_;
  std::unordered_map<Key, Entry, Key::Hash> entries_;
};

}  // namespace cubedock::detail

// What memory knows of streams: numbered positions that the device reaches in order.
#pragma once

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace cubedock::detail {

/// Numbers a device's streams from 0.
using StreamId = std::uint32_t;

/// How far the device has got in a stream. Outlives all the memory of its device.
class StreamProgress {
 public:
  explicit StreamProgress(StreamId id) : id_(id) {}
  virtual ~StreamProgress() = default;

  [[nodiscard]] StreamId id() const { return id_; }
  /// Asks no driver, and so may lag.
  [[nodiscard]] bool known_reached(std::uint64_t position) const {
    return reached_.load(std::memory_order_acquire) >= position;
  }
  /// Whether work has failed, and the stream's user has yet to hear of it. This is known before
  /// that work is known to have finished.
  [[nodiscard]] bool has_failed() const { return has_failed_.load(); }
  /// Asks the driver if need be. Never blocks, and says no where it would have to.
  [[nodiscard]] virtual bool poll(std::uint64_t position) = 0;
  virtual void wait(std::uint64_t position) = 0;

 protected:
  [[nodiscard]] std::uint64_t reached() const { return reached_.load(); }
  void set_failed(bool has_failed) { has_failed_ = has_failed; }
  void note_reached(std::uint64_t position) {
    std::uint64_t known = reached_.load();
    while (known < position && !reached_.compare_exchange_weak(known, position)) {
    }
  }

 private:
  StreamId id_;
  std::atomic<bool> has_failed_{false};
  std::atomic<std::uint64_t> reached_{0};
};

struct Use {
  StreamProgress* stream;
  std::uint64_t position;

  [[nodiscard]] bool known_reached() const { return stream->known_reached(position); }
  [[nodiscard]] bool poll() const { return stream->poll(position); }
};

/// The last position at which each of some streams uses a piece of memory.
class Uses {
 public:
  [[nodiscard]] bool empty() const { return uses_.empty(); }
  [[nodiscard]] std::size_t size() const { return uses_.size(); }
  [[nodiscard]] auto begin() const { return uses_.begin(); }
  [[nodiscard]] auto end() const { return uses_.end(); }
  void clear() { uses_.clear(); }

  template <class Predicate>
  void erase_if(const Predicate& predicate) {
    uses_.erase(std::remove_if(uses_.begin(), uses_.end(), predicate), uses_.end());
  }

  void add(Use use) {
    for (Use& own : uses_) {
      if (own.stream != use.stream) continue;
      own.position = std::max(own.position, use.position);
      return;
    }
    uses_.push_back(use);
  }

  /// Adds those that may be unfinished.
  void add(const Uses& others) {
    if (!others.empty()) add_each(others);
  }

  [[nodiscard]] bool known_reached() const {
    return std::ranges::all_of(uses_, &Use::known_reached);
  }

  [[nodiscard]] bool poll() const { return std::ranges::all_of(uses_, &Use::poll); }

  void wait() const {
    for (const Use& use : uses_) use.stream->wait(use.position);
  }

 private:
  [[gnu::noinline]] void add_each(const Uses& others) {
    for (const Use& use : others) {
      if (!use.known_reached()) add(use);
    }
  }

  boost::container::small_vector<Use, 1> uses_;
};

}  // namespace cubedock::detail

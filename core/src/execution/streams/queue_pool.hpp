#pragma once

#include "execution/streams/queue.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <vector>

namespace cubedock::detail {

/// The queues of one device. They last as long as it does, since memory refers to their positions,
/// but only those that are lent, and a few spare ones, hold a stream of the plugin's.
class QueuePool {
 public:
  QueuePool(const Driver& driver, FlushingPolicy policy) : driver_(driver), policy_(policy) {}
  QueuePool(const QueuePool&) = delete;
  QueuePool& operator=(const QueuePool&) = delete;
  ~QueuePool();

  /// An idle queue. Waits while too many of those that were given back are still at work.
  [[nodiscard]] Queue& borrow();
  /// One whose commands go to someone else's stream.
  [[nodiscard]] Queue& borrow_over(void* native);
  void give_back(Queue& queue) noexcept;
  [[nodiscard]] bool has_lent_several();

  /// These two close the streams of spare queues whose work has finished: all, or all but a few.
  void trim();
  void close_surplus();

  [[nodiscard]] std::vector<Queue*> all();

 private:
  using Spares = std::deque<Queue*>;

  /// Null where it would have to wait.
  [[nodiscard]] Queue* try_borrow();
  /// Looks at no more than `looks` queues, and leaves at least `kept`.
  void close_finished(Spares& spares, std::size_t kept, std::size_t looks);
  /// The caller holds `mutex_`.
  [[nodiscard]] Queue& open(Owned<cubedock_stream> stream);

  const Driver& driver_;
  FlushingPolicy policy_;

  std::mutex mutex_;
  std::deque<Queue> queues_;
  std::size_t lent_ = 0;
  Spares spares_;
  Spares foreign_spares_;
  std::map<const Queue*, void*> foreign_streams_;
  std::map<Lane, Queue*> closed_;
};

}  // namespace cubedock::detail

#include "execution/streams/queue_pool.hpp"

#include <cubedock/interrupt.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

namespace cubedock::detail {
namespace {

/// A plugin's stream may hold a thread and a workspace, and a busy one holds its freed memory.
constexpr std::size_t max_spares = 8;
constexpr std::chrono::microseconds pause_between_looks{50};

}  // namespace

QueuePool::~QueuePool() {
  // Releasing memory looks at the queues that used it, so all of them must still be there.
  for (Queue& queue : queues_) queue.abandon_drops();
}

Queue& QueuePool::borrow() {
  // The new stream can then follow what was written so far without following all that comes later.
  for (Queue* queue : all()) queue->mark_end();
  // No plugin can wait for the first of several fences, and any one of them may be hours away.
  while (true) {
    if (Queue* queue = try_borrow()) return *queue;
    std::this_thread::sleep_for(pause_between_looks);
    InterruptScope::poll();
  }
}

Queue* QueuePool::try_borrow() {
  const std::scoped_lock lock{mutex_};
  std::size_t busy = 0;
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    Queue* queue = *spare;
    const bool has_finished = queue->poll(queue->mark_end());
    if (queue->has_failed()) continue;
    if (has_finished) {
      queue->start_afresh();
      spares_.erase(spare);
      ++lent_;
      return queue;
    }
    ++busy;
  }
  if (busy >= max_spares) return nullptr;
  Queue& queue = open(driver_.create("create a stream", driver_.table.destroy_stream,
                                     driver_.table.create_stream, driver_.device()));
  ++lent_;
  return &queue;
}

Queue& QueuePool::borrow_over(void* native) {
  const auto& handles = driver_.require(driver_.native_handles, "native handles");
  if (handles.wrap_stream == nullptr) driver_.fail_without("wrapping a stream");
  Owned<cubedock_stream> stream = driver_.create("wrap a stream", driver_.table.destroy_stream,
                                                 handles.wrap_stream, driver_.device(), native);

  const std::scoped_lock lock{mutex_};
  // To follow a busy queue costs nothing where its stream is the same one.
  auto spare = std::ranges::find(foreign_spares_, native,
                                 [&](Queue* queue) { return foreign_streams_[queue]; });
  if (spare == foreign_spares_.end()) {
    spare = std::ranges::find_if(foreign_spares_, &Queue::is_idle);
    if (spare != foreign_spares_.end()) (*spare)->start_afresh();
  }
  Queue* queue = nullptr;
  if (spare != foreign_spares_.end()) {
    queue = *spare;
    queue->move_to(std::move(stream));
    foreign_spares_.erase(spare);
  } else {
    queue = &open(std::move(stream));
  }
  foreign_streams_[queue] = native;
  queue->share();
  ++lent_;
  return *queue;
}

Queue& QueuePool::open(Owned<cubedock_stream> stream) {
  // The lowest lane, since the pools keep something for each up to the highest in use.
  const auto closed =
      std::ranges::find_if(closed_, [](const auto& entry) { return !entry.second->has_failed(); });
  if (closed == closed_.end()) {
    return queues_.emplace_back(driver_, static_cast<Lane>(queues_.size()), policy_,
                                std::move(stream));
  }
  Queue& queue = *closed_.extract(closed).mapped();
  queue.move_to(std::move(stream));
  return queue;
}

void QueuePool::give_back(Queue& queue) noexcept {
  if (!may_tear_down()) return;
  queue.count_foreign_work();
  queue.share(false);
  try {
    queue.mark_end();  // So that it can be seen to be idle the first time that anyone asks.
  } catch (const Error&) {
    // The next call that needs this fence reports the failure.
  }
  std::unique_lock lock{mutex_};
  Spares& spares = foreign_streams_.contains(&queue) ? foreign_spares_ : spares_;
  spares.push_back(&queue);
  --lent_;
  lock.unlock();
  close_finished(spares, max_spares, 2);
}

bool QueuePool::has_lent_several() {
  const std::scoped_lock lock{mutex_};
  return lent_ > 1;
}

void QueuePool::trim() {
  for (Spares* spares : {&spares_, &foreign_spares_}) close_finished(*spares, 0, unlimited);
}

void QueuePool::close_surplus() {
  for (Spares* spares : {&spares_, &foreign_spares_}) {
    close_finished(*spares, max_spares, unlimited);
  }
}

void QueuePool::close_finished(Spares& spares, std::size_t kept, std::size_t looks) {
  std::vector<std::shared_ptr<cubedock_stream>> streams;  // They take a while to destroy.
  const std::scoped_lock lock{mutex_};
  for (looks = std::min(looks, spares.size()); looks > 0 && spares.size() > kept; --looks) {
    Queue* queue = spares.front();
    spares.pop_front();
    if (!queue->poll(queue->issued())) {
      spares.push_back(queue);
      continue;
    }
    streams.push_back(queue->close());
    foreign_streams_.erase(queue);
    closed_.emplace(queue->lane(), queue);
  }
}

std::vector<Queue*> QueuePool::all() {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  std::vector<Queue*> queues;
  for (Queue& queue : queues_) queues.push_back(&queue);
  return queues;
}

}  // namespace cubedock::detail

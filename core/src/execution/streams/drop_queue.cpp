#include "execution/streams/drop_queue.hpp"

#include "execution/streams/device_stream.hpp"

#include <chrono>
#include <utility>

namespace cubedock::detail {

void DropQueue::push(Buffer buffer) {
  std::unique_lock lock{mutex_};
  const std::uint64_t size = buffer.size();
  batches_.push(std::move(buffer), size);
  if (!batches_.should_flush()) return;

  const auto start = std::chrono::steady_clock::now();
  while (!await_pending(lock)) {
    if (!batches_.should_flush()) return;
  }
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
  const DropQueueFlush flush{stream_.id(), batches_.staged_count(), batches_.staged_size(),
                             waited.count()};
  batches_.flush([&] { return Fence{&stream_, pending_until_ = stream_.mark_end()}; });
  lock.unlock();
  settings_.report(flush);
}

void DropQueue::drain() {
  std::unique_lock lock{mutex_};
  if (await_pending(lock) && batches_.staged_count() > 0) {
    batches_.flush([&] { return Fence{&stream_, pending_until_ = stream_.issued()}; });
  }
  await_pending(lock);
  batches_.poll();
}

void DropQueue::poll() {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return;
  // Otherwise each of many idle streams would keep a batch that is not yet due for a flush.
  if (const std::uint64_t end = stream_.issued(); stream_.known_reached(end)) {
    batches_.drain([&] { return Fence{&stream_, end}; });
  }
  batches_.poll();
}

/// Without the lock, so that an interrupt's check can use this stream.
bool DropQueue::await_pending(std::unique_lock<std::mutex>& lock) {
  const std::uint64_t position = pending_until_;
  if (stream_.known_reached(position)) return true;
  lock.unlock();
  stream_.wait(position);
  lock.lock();
  return position == pending_until_;
}

}  // namespace cubedock::detail

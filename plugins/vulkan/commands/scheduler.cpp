#include "commands/scheduler.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace cubedock::vulkan {
namespace {

constexpr std::chrono::microseconds linger{200};
/// Past so many waiting batches, each command pauses until there is room again, or for so long.
/// That holds a host to the device's pace, and still lets it answer a signal.
constexpr std::size_t long_backlog = 1024;
constexpr std::chrono::milliseconds longest_pause{10};
/// A fence leaves more submissions than this to the thread.
constexpr std::uint64_t most_made_by_caller = 4;

}  // namespace

Scheduler::Scheduler(Context& context, Queue& queue)
    : context_(context),
      timeline_(std::make_shared<Timeline>(context)),
      submissions_(queue, timeline_),
      thread_([this] { serve(); }) {}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

Opening Scheduler::open(Cursor& cursor, double seconds) {
  std::unique_lock lock = admit();
  if (cursor.number > due_ && !cursor.commands->takes(seconds)) make_due(cursor.number);
  if (cursor.number <= due_) begin_batch(cursor);
  return {std::move(lock), *cursor.commands};
}

void Scheduler::wait(Cursor& cursor, const Position& position) {
  const bool is_own = position.timeline == timeline_;
  // Each submission ends in a barrier, so on one queue it is enough to be in a later one.
  if (is_own && position.number <= cursor.number) return;
  const std::unique_lock lock = admit();
  // A wait holds back a whole batch and all behind it, which must not be what it waits for.
  if (cursor.number <= due_ || cursor.number != begun_ || !cursor.commands->empty()) {
    make_due(cursor.number);
    begin_batch(cursor);
  }
  if (!is_own) batches_.back().waits.push_back(position);
}

void Scheduler::replay(Cursor& cursor, const std::shared_ptr<const Recording>& graph) {
  // The first list joins the stream's batch, so that a short graph costs no submission.
  const Opening opening = open(cursor, graph->front().seconds());
  opening.commands.append(graph->front());
  if (graph->size() == 1) return;
  batches_.push_back({.lists = graph, .next = 1});
  begun_ += graph->size() - 1;
  cursor = {begun_};
  make_due(begun_);
}

void Scheduler::flush(const Cursor& cursor) {
  std::unique_lock lock{mutex_};
  due_ = std::max(due_, cursor.number);
  if (made_ < cursor.number && cursor.number - made_ <= most_made_by_caller) {
    lock.unlock();
    if (const std::unique_lock submitting{submitting_, std::try_to_lock}) {
      submit_up_to(cursor.number);
    }
    lock.lock();
  }
  if (made_ < due_) wake_.notify_one();
  context_.throw_if_lost();
}

void Scheduler::retire(std::uint64_t number) {
  if (const std::unique_lock submitting{submitting_, std::try_to_lock}) submissions_.retire(number);
}

std::unique_lock<std::mutex> Scheduler::admit() {
  context_.throw_if_lost();
  std::unique_lock lock{mutex_};
  const auto has_room = [&] { return batches_.size() <= long_backlog; };
  if (!has_room()) room_.wait_for(lock, longest_pause, has_room);
  return lock;
}

void Scheduler::begin_batch(Cursor& cursor) {
  const auto lists = std::make_shared<Recording>(1);
  batches_.push_back({.lists = lists, .deadline = std::chrono::steady_clock::now() + linger});
  cursor = {++begun_, &lists->front()};
  if (batches_.size() == 1) wake_.notify_one();
}

void Scheduler::make_due(std::uint64_t number) {
  if (number <= due_) return;
  due_ = number;
  wake_.notify_one();
}

void Scheduler::serve() try {
  std::unique_lock lock{mutex_};
  while (!stopping_ || !batches_.empty()) {
    if (const std::uint64_t due = due_; made_ < due) {
      lock.unlock();
      std::unique_lock submitting{submitting_};
      const std::optional<Position> obstacle = submit_up_to(due);
      submitting.unlock();
      if (obstacle) obstacle->wait();
      lock.lock();
    } else if (batches_.empty()) {
      wake_.wait(lock);
    } else if (const auto end = batches_.front().deadline; std::chrono::steady_clock::now() < end) {
      wake_.wait_until(lock, end);
    } else {
      ++due_;
    }
  }
} catch (const Error&) {
  // The device is lost. The context has the cause, and tells each later caller.
}

std::optional<Position> Scheduler::submit_up_to(std::uint64_t number) try {
  std::unique_lock lock{mutex_};
  while (made_ < number) {
    // It is due, so nobody else changes it.
    Batch& batch = batches_.front();
    lock.unlock();
    context_.throw_if_lost();
    if (auto obstacle = submissions_.find_obstacle(batch.waits)) return obstacle;
    submissions_.submit({batch.lists, &(*batch.lists)[batch.next++]},
                        std::exchange(batch.waits, {}));
    lock.lock();
    ++made_;
    if (batch.next < batch.lists->size()) continue;
    batches_.pop_front();
    room_.notify_all();
  }
  return std::nullopt;
} catch (const std::exception& failure) {
  // Calls that had succeeded are undone, so even a lack of memory is not worth another try.
  context_.lose(failure);
}

}  // namespace cubedock::vulkan

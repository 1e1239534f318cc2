#include "cpu/command_queue.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::cpu {

void CommandQueue::push(Command command) {
  {
    std::unique_lock lock{mutex_};
    if (commands_.size() >= capacity) wait(lock, pushed_ - capacity / 2);
    commands_.push_back(std::move(command));
    ++pushed_;
  }
  arrived_.notify_one();
}

void CommandQueue::serve(Workers& workers) {
  std::unique_lock lock{mutex_};
  while (true) {
    arrived_.wait(lock, [this] { return closed_ || !commands_.empty(); });
    if (commands_.empty()) return;
    Command command = std::move(commands_.front());
    commands_.pop_front();

    lock.unlock();
    std::exception_ptr failure;
    try {
      std::exchange(command, nullptr)(workers);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();

    if (failure) {
      failures_.push_back({finished_, failure});
      for (auto& [position, inherited] : followers_) {
        if (finished_ < position && !inherited) inherited = failure;
      }
    }
    if (++finished_ >= first_awaited_) {
      first_awaited_ = never;
      progressed_.notify_all();
    }
  }
}

void CommandQueue::close() {
  const std::lock_guard lock{mutex_};
  closed_ = true;
  arrived_.notify_one();
}

std::uint64_t CommandQueue::end() {
  const std::lock_guard lock{mutex_};
  return pushed_;
}

bool CommandQueue::reached(std::uint64_t position) {
  const std::lock_guard lock{mutex_};
  if (finished_ < position) return false;
  const auto first = first_failure_before(position);
  if (!first) return true;
  std::erase_if(failures_, [&](const Failure& failure) { return failure.command < position; });
  std::rethrow_exception(first);
}

void CommandQueue::wait(std::uint64_t position) {
  std::unique_lock lock{mutex_};
  wait(lock, position);
  if (const auto failure = first_failure_before(position)) std::rethrow_exception(failure);
}

std::function<void()> CommandQueue::follower(std::uint64_t position) {
  const std::lock_guard lock{mutex_};
  const auto entry =
      followers_.insert(followers_.end(), {position, first_failure_before(position)});
  return [this, entry] {
    std::unique_lock waiting{mutex_};
    wait(waiting, entry->position);
    const std::exception_ptr failure = entry->inherited;
    followers_.erase(entry);
    if (failure) std::rethrow_exception(failure);
  };
}

void CommandQueue::wait(std::unique_lock<std::mutex>& lock, std::uint64_t position) {
  while (finished_ < position) {
    first_awaited_ = std::min(first_awaited_, position);
    progressed_.wait(lock);
  }
}

std::exception_ptr CommandQueue::first_failure_before(std::uint64_t position) const {
  if (failures_.empty() || failures_.front().command >= position) return nullptr;
  return failures_.front().error;
}

}  // namespace cubedock::cpu

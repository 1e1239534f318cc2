#pragma once

#include "cpu/workers.hpp"

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <limits>
#include <list>
#include <mutex>

namespace cubedock::cpu {

/// It owns all that it needs, apart from the memory that it reads and writes.
using Command = std::function<void(Workers&)>;

/// The commands of one stream, and how far it has come. A position is a count of commands.
/// Any thread may call any function.
class CommandQueue {
 public:
  /// Blocks while the queue is full.
  void push(Command command);
  /// Runs commands as they come, until the queue is closed and empty.
  void serve(Workers& workers);
  void close();

  /// The position after the last command so far.
  [[nodiscard]] std::uint64_t end();
  /// These two throw what a command before `position` threw. The later commands still run. Only
  /// `reached` forgets it, so that all the threads that wait at one time are told.
  [[nodiscard]] bool reached(std::uint64_t position);
  void wait(std::uint64_t position);
  /// A wait for another stream to make, once. It throws any such failure that has not been
  /// forgotten by now. The queue must outlive it.
  [[nodiscard]] std::function<void()> follower(std::uint64_t position);

 private:
  static constexpr std::size_t capacity = 4096;
  static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

  struct Failure {
    std::uint64_t command;
    std::exception_ptr error;
  };

  struct Follower {
    std::uint64_t position;
    std::exception_ptr inherited;
  };

  void wait(std::unique_lock<std::mutex>& lock, std::uint64_t position);
  [[nodiscard]] std::exception_ptr first_failure_before(std::uint64_t position) const;

  std::mutex mutex_;
  std::condition_variable arrived_, progressed_;
  std::deque<Command> commands_;
  std::uint64_t pushed_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t first_awaited_ = never;  ///< So that waiters do not wake for every command.
  std::deque<Failure> failures_;         ///< That have not been forgotten.
  std::list<Follower> followers_;
  bool closed_ = false;
};

}  // namespace cubedock::cpu

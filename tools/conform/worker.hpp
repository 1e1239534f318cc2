#pragma once

#include "cases/cases.hpp"
#include "conform.hpp"
#include "trail.hpp"

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>

namespace cubedock::conform {

/// A child process that opens the device once, and runs the cases that it is sent.
class Worker {
 public:
  Worker(const Request& request, const Cases& cases);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void begin(std::size_t index);
  /// Does not block. Once the case is over, completes `result` and gives true. After any verdict
  /// but a pass or a skip the worker is of no more use.
  [[nodiscard]] bool collect(Result& result);

  /// It becomes readable when there is something to collect, a hang aside.
  [[nodiscard]] int socket() const { return socket_; }
  [[nodiscard]] const Trail& trail() const { return *trail_; }
  /// Set where the backend declined to start.
  [[nodiscard]] const std::optional<Error>& refusal() const { return refusal_; }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool receive(Result& result);
  [[nodiscard]] bool notice_hang(Result& result);
  /// Ends the process if it still runs, and says how it ended.
  std::string reap();

  std::chrono::duration<double> timeout_;
  std::shared_ptr<Trail> trail_;
  int socket_ = -1;
  pid_t process_ = -1;
  Clock::time_point began_, last_progress_;
  std::uint64_t call_count_ = 0;
  std::optional<Error> refusal_;
};

}  // namespace cubedock::conform

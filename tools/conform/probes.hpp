// Ways to bring out faults of timing, threads and lifetime.
#pragma once

#include "objects.hpp"

#include <functional>

namespace cubedock::conform {

using Action = std::function<void()>;

[[nodiscard]] double seconds_of(const Action& action);

/// Keeps a stream busy with nothing but copies, which every plugin has.
class Backlog {
 public:
  explicit Backlog(const Subject& subject);

  /// Queues work for about so long. Its last one must have finished.
  void queue(const Stream& stream, double seconds = 0.02);
  /// The host sees that without the plugin.
  [[nodiscard]] bool is_done() const { return end_.has_arrived(); }

 private:
  Memory host_, device_;
  Marker end_;
  double seconds_per_copy_ = 0;
};

/// Fails if the call that `prepare` gives returns only once the stream's work is over, time after
/// time. `prepare` runs behind that work.
void expect_no_blocking(const Subject& subject, const Stream& stream, std::string_view slot,
                        const std::function<Action()>& prepare);

/// Makes `count` objects and destroys them, in rounds. Fails if the process grows in every round.
void expect_no_leak(std::string_view what, int count,
                    const std::function<std::shared_ptr<void>()>& make);

/// Calls `task(i)` for each i below `count`, on up to so many threads at once.
void in_parallel(std::size_t count, std::size_t threads,
                 const std::function<void(std::size_t)>& task);

/// Calls `body` with shorter structs, and again with longer ones.
void with_other_sizes(Subject& subject, const Action& body);

}  // namespace cubedock::conform

#include "execution/streams/device_stream.hpp"

#include "loader/fence.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

/// Past this many, making a fence first looks for finished ones to let go of.
constexpr std::size_t marks_kept_unasked = 16;

}  // namespace

DeviceStream::DeviceStream(const Driver& driver, StreamId id,
                           const DropQueue::Settings& drop_settings, Owned<cubedock_stream> handle)
    : StreamProgress(id),
      drops(*this, drop_settings),
      driver_(driver),
      handle_(std::move(handle)) {}

bool DeviceStream::poll(std::uint64_t position) {
  if (known_reached(position)) return true;
  const std::unique_lock lock{mutex_, std::try_to_lock};
  // A stream that has been seen to finish may be gone, if it is someone else's.
  if (!lock || known_reached(position)) return known_reached(position);
  try {
    static_cast<void>(mark_covering(position));
    retire_marks();
  } catch (const Error&) {
    // A failure of the work has been kept, and a fence that was refused is asked for again.
  }
  return known_reached(position);
}

bool DeviceStream::has_finished(std::uint64_t position) {
  check_not_forked();
  const bool has_reached = poll(position);
  report_failure(position);
  return has_reached;
}

void DeviceStream::finish(std::uint64_t position) {
  check_not_forked();
  try {
    wait(position);
  } catch (const Error&) {
    report_failure(position);
    throw;
  }
  drops.poll();
  report_failure(position);
}

void DeviceStream::wait(std::uint64_t position) {
  if (known_reached(position)) return;
  check_not_forked();
  std::unique_lock lock{mutex_};
  if (known_reached(position)) return;
  const Mark mark = mark_covering(position);
  const std::uint64_t after = reached();
  const std::uint64_t failures_before = failures_seen_;
  lock.unlock();
  CallError error;
  const cubedock_status status = wait_for_fence(driver_.table, mark.fence.get(), error);
  // A thread that was told of a failure meanwhile holds the lock until it has kept it.
  lock.lock();
  if (status == CUBEDOCK_OK) return note_reached(mark.position);

  // The fences, asked in turn, say more closely what has failed, and whether it has ended.
  retire_marks();
  const Error failure = late_failure(status, error, after, mark.position);
  if (failures_seen_ == failures_before) keep_failure(after, mark.position, failure);
  if (!known_reached(position)) throw Error{failure};
}

std::uint64_t DeviceStream::mark_end() {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  const std::uint64_t position = issued();
  if (!known_reached(position)) static_cast<void>(mark_covering(position));
  return position;
}

void DeviceStream::count_foreign_work() {
  check_not_forked();
  if (!is_shared_) return;
  const std::scoped_lock lock{mutex_};
  if (is_shared_) ++issued_;
}

void DeviceStream::synchronize() {
  count_foreign_work();
  finish(issued());
  drops.drain();
}

void DeviceStream::move_to(Owned<cubedock_stream> handle) {
  const std::scoped_lock lock{mutex_};
  if (!known_reached(issued())) {
    driver_.call("wait for another stream", driver_.table.stream_wait, handle.get(),
                 mark_covering(issued()).fence.get());
    ++issued_;
  }
  handle_ = std::move(handle);
}

void DeviceStream::start_afresh() {
  drops.drain();
  const std::scoped_lock lock{mutex_};
  waited_for_ = {};
}

std::shared_ptr<cubedock_stream> DeviceStream::close() {
  start_afresh();
  const std::scoped_lock lock{mutex_};
  marks_.clear();
  return std::move(handle_);
}

DeviceStream::Mark DeviceStream::mark_covering(std::uint64_t position) {
  const auto existing = std::ranges::lower_bound(marks_, position, {}, &Mark::position);
  if (existing != marks_.end()) return *existing;

  while (!marks_.empty() && known_reached(marks_.front().position)) marks_.pop_front();
  if (marks_.size() >= marks_kept_unasked) retire_marks();
  marks_.push_back({issued(), handle_,
                    driver_.create("create a fence", driver_.table.destroy_fence,
                                   driver_.table.create_fence, handle_.get())});
  return marks_.back();
}

void DeviceStream::retire_marks() {
  for (; !marks_.empty() && is_reached(marks_.front()); marks_.pop_front()) {
    note_reached(marks_.front().position);
  }
}

/// A plugin that can go on after a failure answers when it is asked again.
bool DeviceStream::is_reached(const Mark& mark) {
  if (known_reached(mark.position)) return true;
  for (bool is_again = false;; is_again = true) {
    std::uint32_t answer = 0;
    CallError error;
    const cubedock_status status = driver_.table.query_fence(mark.fence.get(), &answer, &error);
    if (status == CUBEDOCK_OK) return answer != 0;
    const Error failure = late_failure(status, error, reached(), mark.position);
    keep_failure(reached(), mark.position, failure);
    if (is_again) throw Error{failure};
  }
}

/// A driver does not say which command failed, so this names those that were not seen to finish.
Error DeviceStream::late_failure(cubedock_status status, const CallError& error,
                                 std::uint64_t after, std::uint64_t until) const {
  std::vector<std::string_view> names;
  if (named_ > recent_.size() && recent_[named_ % recent_.size()].position > after + 1) {
    names.emplace_back("...");
  }
  for (std::size_t age = 0; age < recent_.size(); ++age) {
    const Named& command = recent_[(named_ + age) % recent_.size()];
    if (command.position <= after || command.position > until) continue;
    if (names.empty() || names.back() != command.name) names.push_back(command.name);
  }
  try {
    error.raise(status, driver_.id,
                names.empty() ? "finish queued work"
                              : fmt::format("finish queued work ({})", fmt::join(names, ", ")));
  } catch (const Error& failure) {
    return failure;
  }
}

void DeviceStream::keep_failure(std::uint64_t after, std::uint64_t until, const Error& failure) {
  failures_.add(after, until, failure);
  ++failures_seen_;
  set_failed(true);
}

void DeviceStream::report_failure(std::uint64_t position) {
  if (!has_failed()) return;
  const std::scoped_lock lock{mutex_};
  const std::optional<Error> failure = failures_.first_up_to(position);
  failures_.forget_up_to(position);
  set_failed(!failures_.empty());
  if (failure) throw Error{*failure};
}

bool DeviceStream::follows(Use use) const {
  const StreamId other = use.stream->id();
  return use.stream == this || (use.known_reached() && !use.stream->has_failed()) ||
         (other < waited_for_.size() && waited_for_[other] >= use.position);
}

void DeviceStream::follow(DeviceStream& other, std::uint64_t position) {
  if (!other.known_reached(position)) {
    const Mark mark = other.mark_covering(position);
    driver_.call("wait for another stream", driver_.table.stream_wait, handle_.get(),
                 mark.fence.get());
    position = mark.position;
  }
  issued_.store(issued() + 1, std::memory_order_relaxed);
  // The plugin passes on only the failures that it has not yet told of.
  if (const std::optional<Error> failure = other.failures_.first_up_to(position)) {
    keep_failure(issued() - 1, issued(), *failure);
  }
  if (other.id() >= waited_for_.size()) waited_for_.resize(other.id() + 1);
  waited_for_[other.id()] = position;
}

}  // namespace cubedock::detail

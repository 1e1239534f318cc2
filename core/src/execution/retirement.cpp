#include "execution/retirement.hpp"

#include "support/arithmetic.hpp"
#include "support/process.hpp"

#include <utility>

namespace cubedock::detail {
namespace {

/// Enough calls ahead to keep a device busy, however large their operands.
constexpr std::size_t count_kept_freely = 32;
constexpr std::uint64_t bytes_kept_freely = 256 * mib;

}  // namespace

void Retirement::add(const Uses& uses, std::shared_ptr<void> object, std::uint64_t size) noexcept {
  if (!may_tear_down()) return;
  if (!uses.known_reached()) {
    const std::scoped_lock lock{mutex_};
    backlog_.add(uses, std::move(object), size);
  }
  poll();
}

void Retirement::poll() noexcept {
  while (take_finished() != nullptr) {
  }
}

void Retirement::keep_pace() {
  while (true) {
    poll();
    std::unique_lock lock{mutex_};
    if (backlog_.count() <= count_kept_freely || backlog_.bytes() <= bytes_kept_freely) return;
    const Uses oldest = backlog_.uses_of_oldest();
    lock.unlock();
    oldest.wait();
  }
}

std::shared_ptr<void> Retirement::take_finished() {
  const std::scoped_lock lock{mutex_};
  return backlog_.take_finished().value_or(nullptr);
}

}  // namespace cubedock::detail

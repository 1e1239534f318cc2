#include "execution/retirement.hpp"

#include "support/process.hpp"

#include <utility>

namespace cubedock::detail {

void Retirement::add(const Uses& uses, std::shared_ptr<void> object) noexcept {
  if (!may_tear_down()) return;
  if (!uses.known_reached()) {
    const std::scoped_lock lock{mutex_};
    entries_.push_back({uses, std::move(object)});
  }
  poll();
}

void Retirement::poll() noexcept {
  while (take_finished() != nullptr) {
  }
}

std::shared_ptr<void> Retirement::take_finished() {
  const std::scoped_lock lock{mutex_};
  if (entries_.empty() || !entries_.front().uses.poll()) return nullptr;
  std::shared_ptr<void> object = std::move(entries_.front().object);
  entries_.pop_front();
  return object;
}

}  // namespace cubedock::detail

#include "cpu/workers.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <atomic>
#include <optional>

#if HWY_IS_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace cubedock::cpu {
namespace {

/// An ordering that oneTBB provides, and that ThreadSanitizer has to be told of.
struct Handover {
#if HWY_IS_TSAN
  void give() { __tsan_release(this); }
  void take() { __tsan_acquire(this); }
#else
  void give() {}
  void take() {}
#endif
};

struct Loop {
  const Workers::Task& task;
  std::byte* workspaces;
  std::uint64_t workspace_size;
  std::uint64_t count;
  std::atomic<std::uint64_t> next{0};
  Handover fork{}, join{};

  void run_lane(std::size_t lane) {
    fork.take();
    const auto claim = [this] { return next.fetch_add(1, std::memory_order_relaxed); };
    for (std::uint64_t index = claim(); index < count; index = claim()) {
      task(index, workspaces + lane * workspace_size);
    }
    join.give();
  }
};

}  // namespace

Workers::Workers(Arena& arena) : arena_(arena), workspaces_(arena.threads() * workspace_size) {
  workspaces_.commit(0, arena.threads() * workspace_size);
}

void Workers::for_each(std::uint64_t count, const Task& task, std::uint64_t needed) {
  const std::size_t lanes = std::min<std::uint64_t>(count, arena_.threads());
  const std::uint64_t size = std::max(round_up(needed, granule_size), workspace_size);
  std::optional<Mapping> larger;
  if (size > workspace_size) larger.emplace(lanes * size).commit(0, lanes * size);
  Loop loop{task, (larger ? *larger : workspaces_).data(), size, count};
  if (lanes <= 1) return loop.run_lane(0);

  loop.fork.give();
  arena_.fork_and_join(
      lanes, [](void* context, std::size_t lane) { static_cast<Loop*>(context)->run_lane(lane); },
      &loop);
  loop.join.take();
}

}  // namespace cubedock::cpu

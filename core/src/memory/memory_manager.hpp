#pragma once

#include "memory/backlog.hpp"
#include "memory/pools/pool_set.hpp"
#include "memory/storage/page_source.hpp"
#include "memory/trace_recorder.hpp"
#include "support/log.hpp"
#include "support/spin_lock.hpp"

#include <cubedock/buffer.hpp>
#include <cubedock/config.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace cubedock::detail {

/// The pools of one device, shared by all its streams. Any thread may call it.
///
/// A block goes back to the stream that it was allocated for. If other streams still use it, it is
/// held back until they have finished, so that its own stream does not come to wait for them.
class MemoryManager {
 public:
  /// `name` starts its error messages.
  MemoryManager(std::string name, Storage& storage, const MemoryConfig& config,
                const Log& log = Log{});
  MemoryManager(const MemoryManager&) = delete;
  MemoryManager& operator=(const MemoryManager&) = delete;

  /// While any buffer lives, so does `owner`.
  void keep_alive_for_buffers(std::weak_ptr<void> owner) { owner_ = std::move(owner); }
  [[nodiscard]] std::shared_ptr<void> owner() const { return owner_.lock(); }
  /// It is told the totals after each allocation, release and trim, and may not call back.
  void observe(std::function<void(const MemoryCounters&)> observer) {
    observer_ = std::move(observer);
    is_watched_ = true;
  }

  [[nodiscard]] Buffer allocate(std::uint64_t size, StreamId stream_id,
                                Lifetime lifetime = Lifetime::Transient);
  /// For the last `Buffer` of a block.
  void release(Block& block) noexcept;

  /// Returns all free memory to the driver, waiting for its uses.
  void trim();
  [[nodiscard]] MemoryUsage usage() const;
  /// For after a wait: writes out the trace, and returns surplus pages that were busy until now.
  void catch_up();
  /// Completes the trace file, if there is one.
  void finish_trace();

 private:
  using Lock = std::unique_lock<SpinLock>;

  [[nodiscard]] Block* reserve_in(Pool& pool, std::uint64_t size, StreamId stream_id);
  [[nodiscard]] Block* reserve(std::uint64_t size, StreamId stream_id, Lifetime lifetime);
  [[nodiscard]] Block& reserve_under_pressure(Lock& lock, std::uint64_t size, StreamId stream_id,
                                              Lifetime lifetime);
  /// Gives the uses that hold back more.
  Uses reclaim(std::uint64_t wanted);
  void hold_or_give_back(Block& block) noexcept;
  void give_back_finished();
  void prepare_for(std::uint64_t size);
  [[nodiscard]] MemoryUsage usage_locked() const;
  [[noreturn]] void fail_out_of_memory(std::uint64_t size, const std::string& cause) const;

  mutable SpinLock lock_;
  MemoryCounters total_;
  std::uint64_t clock_ = 0;
  std::uint64_t next_upkeep_ = 0;
  PageSource source_;
  PoolSet pools_;
  std::uint64_t next_expiry_ = 0;
  Backlog<Block*> held_;

  bool is_watched_ = false;  ///< By either of the next two.
  std::optional<TraceRecorder> trace_;
  std::function<void(const MemoryCounters&)> observer_;
  std::string name_;
  std::weak_ptr<void> owner_;
  std::shared_ptr<void> owner_held_;
};

}  // namespace cubedock::detail

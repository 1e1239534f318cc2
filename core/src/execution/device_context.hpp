#pragma once

#include "execution/retirement.hpp"
#include "execution/streams/ordering.hpp"
#include "execution/streams/queue_pool.hpp"
#include "execution/tracing/tracer.hpp"
#include "loader/driver.hpp"
#include "memory/memory_manager.hpp"
#include "memory/storage/driver_storage.hpp"

#include <cubedock/config.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace cubedock::detail {

/// The config's sections as they apply to one device.
struct DeviceSettings {
  MemoryConfig memory;
  FlushingPolicy drop_queue;
  MatmulConfig matmul;
  Log log;
  std::shared_ptr<TraceFile> trace{};
  CacheConfig cache{};
};

/// An open device with its memory and queues. Closing it waits for the queues.
class DeviceContext {
 public:
  DeviceContext(std::shared_ptr<const Backend> backend, std::size_t index, DeviceSettings settings);
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;
  ~DeviceContext();

  /// Call it once, when the device has an owner. Its buffers then keep it open, and the process's
  /// exit waits for its work.
  static void watch_over(const std::shared_ptr<DeviceContext>& device);
  [[nodiscard]] static std::shared_ptr<DeviceContext> owner_of(const Block& block);

  void synchronize();
  void trim();
  /// Attends to what was waiting for work that has now finished, and writes out the traces.
  void catch_up();
  /// Destroys `object` once all the work issued so far has finished.
  void retire(std::shared_ptr<void> object) noexcept;

  /// Pinned memory that no stream uses.
  [[nodiscard]] Buffer allocate_staging(std::uint64_t size);
  [[nodiscard]] bool owns(const Block& block) const { return block.manager == &memory; }
  /// These two throw, naming `role`, for what belongs to another device.
  void check_owns(const Block* block, std::string_view role) const;
  void check_is(const DeviceContext& other, std::string_view role) const;
  /// Whether other code has ever been given some of its memory, or lent it some.
  [[nodiscard]] bool shares_memory() const { return shares_memory_; }
  /// For a block that is so given or lent.
  void share(Block& block);

  /// Whether a trace or the log wants to hear of each command.
  [[nodiscard]] bool is_watched() const { return tracer || settings.log.wants(LogLevel::Debug); }
  /// A copy of `name` that lasts as long as the device.
  [[nodiscard]] const std::string& intern(const std::string& name);

  const DeviceSettings settings;
  const Driver driver;
  const std::unique_ptr<Tracer> tracer;  ///< Null unless `log.timeline` is set.

 private:
  DriverStorage device_storage_;
  DriverStorage host_storage_;

 public:
  MemoryManager memory;
  MemoryManager staging;
  Ordering ordering;
  Retirement retirement;
  QueuePool queues;

 private:
  void finish() noexcept;

  std::mutex mutex_;
  std::set<std::string> names_;
  std::atomic<bool> shares_memory_{false};
  const std::function<void()> at_exit_ = [this] { finish(); };
};

}  // namespace cubedock::detail

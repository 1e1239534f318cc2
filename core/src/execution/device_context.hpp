#pragma once

#include "execution/retirement.hpp"
#include "execution/staging_memory.hpp"
#include "execution/streams/ordering.hpp"
#include "execution/streams/stream_pool.hpp"
#include "execution/timeline/timeline_recorder.hpp"
#include "loader/driver.hpp"
#include "memory/memory_manager.hpp"
#include "memory/storage/driver_storage.hpp"
#include "support/name_table.hpp"

#include <cubedock/config.hpp>

#include <functional>
#include <memory>
#include <string_view>

namespace cubedock::detail {

class KernelCache;

/// The config's sections as they apply to one device.
struct DeviceSettings {
  MemoryConfig memory;
  FlushingPolicy drop_queue;
  Log log;
  std::shared_ptr<TimelineFile> timeline{};
  CacheConfig cache{};
};

/// Holds the parts of an open device, and does what concerns several of them at once. Closing it
/// waits for its streams.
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
  /// Attends to what was waiting for work that has now finished, and writes out trace and timeline.
  void catch_up();
  /// Destroys `object` once all the work issued so far has finished.
  void retire(std::shared_ptr<void> object) noexcept;

  [[nodiscard]] bool owns(const Block& block) const { return block.manager == &memory; }
  /// These two throw, naming `role`, for what belongs to another device.
  void check_owns(const Block* block, std::string_view role) const;
  void check_is(const DeviceContext& other, std::string_view role) const;

  /// Whether the timeline or the log wants to hear of each command.
  [[nodiscard]] bool is_watched() const { return timeline || settings.log.wants(LogLevel::Debug); }

  const DeviceSettings settings;
  const Driver driver;
  const std::unique_ptr<TimelineRecorder> timeline;  ///< Null unless `log.timeline` is set.
  DriverStorage storage;
  MemoryManager memory;
  StagingMemory staging;
  NameTable command_names;  ///< Streams and the timeline hold views of these.
  Ordering ordering;
  Retirement retirement;
  StreamPool streams;
  const std::unique_ptr<KernelCache> kernels;  ///< Last, since what it drops is retired.

 private:
  void report(const DropQueueFlush& flush) const;
  void finish() noexcept;

  const std::function<void()> at_exit_ = [this] { finish(); };
};

}  // namespace cubedock::detail

#pragma once

#include "execution/ordering.hpp"
#include "execution/queue.hpp"
#include "loader/driver.hpp"
#include "memory/driver_storage.hpp"
#include "memory/memory_manager.hpp"

#include <cubedock/config.hpp>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace cubedock::detail {

/// The config's sections as they apply to one backend.
struct DeviceSettings {
  MemoryConfig memory;
  FlushingPolicy drop_queue;
  MatmulConfig matmul;
  Log log;
};

/// An open device with its memory and queues. Closing it waits for the queues.
class DeviceContext {
 public:
  DeviceContext(std::shared_ptr<const Backend> backend, std::size_t index, DeviceSettings settings);
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;
  ~DeviceContext() { finish(); }

  /// Call it once, when the device has an owner. Its buffers then keep it open, and the process's
  /// exit waits for its work.
  static void watch_over(const std::shared_ptr<DeviceContext>& device);

  /// Queues last as long as the device, since memory refers to their positions. One that is given
  /// back is lent again once it is idle.
  [[nodiscard]] Queue& borrow_queue();
  void give_back(Queue& queue) noexcept;
  [[nodiscard]] bool has_several_streams();

  void synchronize();
  void trim();

  /// Pinned memory that no stream uses.
  [[nodiscard]] Buffer allocate_staging(std::uint64_t size);
  /// Throws, naming `role`, for memory of another device.
  void check_owns(const Block* block, std::string_view role) const;

  const DeviceSettings settings;
  const Driver driver;

 private:
  DriverStorage device_storage_;
  DriverStorage host_storage_;

 public:
  MemoryManager memory;
  MemoryManager staging;
  Ordering ordering;

 private:
  [[nodiscard]] std::vector<Queue*> queues();
  void finish() noexcept;

  std::mutex mutex_;
  std::deque<Queue> queues_;
  std::deque<Queue*> spare_queues_;
  const std::function<void()> at_exit_ = [this] { finish(); };
};

}  // namespace cubedock::detail

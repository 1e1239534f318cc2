#include "execution/device_context.hpp"

#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <utility>

namespace cubedock::detail {

DeviceContext::DeviceContext(std::shared_ptr<const Backend> backend, std::size_t index,
                             DeviceSettings device_settings)
    : settings(std::move(device_settings)),
      driver(std::move(backend), index, settings.log),
      device_storage_(driver, CUBEDOCK_MEMORY_DEVICE),
      host_storage_(driver, CUBEDOCK_MEMORY_HOST),
      memory(driver.id, device_storage_, settings.memory, settings.log),
      staging(driver.id + " (pinned host memory)", host_storage_, {.max_page_size = 32 * mib}) {}

void DeviceContext::watch_over(const std::shared_ptr<DeviceContext>& device) {
  device->memory.keep_alive_for_buffers(device);
  watch_process(std::shared_ptr<const std::function<void()>>{device, &device->at_exit_});
}

Queue& DeviceContext::borrow_queue() {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  // The new stream can then follow what was written so far without following all that comes later.
  for (Queue& queue : queues_) queue.mark_end();
  if (!spare_queues_.empty()) {
    Queue& oldest = *spare_queues_.front();
    if (oldest.poll(oldest.issued())) {
      oldest.drain_drops();
      spare_queues_.pop_front();
      return oldest;
    }
  }
  return queues_.emplace_back(driver, static_cast<Lane>(queues_.size()), settings.drop_queue);
}

void DeviceContext::give_back(Queue& queue) noexcept {
  if (!may_tear_down()) return;
  try {
    queue.mark_end();  // So that it can be seen to be idle the first time that anyone asks.
  } catch (const Error&) {
    // The next call that needs this fence reports the failure.
  }
  const std::scoped_lock lock{mutex_};
  spare_queues_.push_back(&queue);
}

bool DeviceContext::has_several_streams() {
  const std::scoped_lock lock{mutex_};
  return queues_.size() - spare_queues_.size() > 1;
}

void DeviceContext::synchronize() {
  for (Queue* queue : queues()) queue->synchronize();
}

void DeviceContext::trim() {
  for (Queue* queue : queues()) queue->drain_drops();
  staging.trim();
  memory.trim();
}

Buffer DeviceContext::allocate_staging(std::uint64_t size) {
  Buffer buffer;
  try {
    buffer = staging.allocate(size, 0);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    for (Queue* queue : queues()) queue->drain_drops();
    buffer = staging.allocate(size, 0);
  }
  Access::block(buffer)->writes.wait();  // Only a transfer that failed leaves any.
  return buffer;
}

void DeviceContext::check_owns(const Block* block, std::string_view role) const {
  if (block != nullptr && &block->pool->context.manager != &memory) {
    reject("{} is not on this stream's device, {}", role, driver.id);
  }
}

std::vector<Queue*> DeviceContext::queues() {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  std::vector<Queue*> all;
  for (Queue& queue : queues_) all.push_back(&queue);
  return all;
}

void DeviceContext::finish() noexcept {
  if (!may_tear_down()) return;
  memory.finish_trace();
  for (Queue* queue : queues()) {
    try {
      queue->synchronize();
    } catch (const std::exception& failure) {
      settings.log(LogLevel::Error, "{}", failure.what());
    }
  }
}

}  // namespace cubedock::detail

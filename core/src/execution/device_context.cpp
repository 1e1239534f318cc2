#include "execution/device_context.hpp"

#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace cubedock::detail {

DeviceContext::DeviceContext(std::shared_ptr<const Backend> backend, std::size_t index,
                             DeviceSettings device_settings)
    : settings(std::move(device_settings)),
      driver(std::move(backend), index, settings.log),
      tracer(settings.trace ? std::make_unique<Tracer>(driver, settings.log, settings.trace)
                            : nullptr),
      device_storage_(driver, CUBEDOCK_MEMORY_DEVICE),
      host_storage_(driver, CUBEDOCK_MEMORY_HOST),
      memory(driver.id, device_storage_, settings.memory, settings.log),
      staging(driver.id + " (pinned host memory)", host_storage_, {.max_page_size = 32 * mib}) {
  if (tracer) memory.observe([this](const MemoryCounters& total) { tracer->note_memory(total); });
}

DeviceContext::~DeviceContext() {
  finish();
  // Releasing memory looks at the queues that used it, so all of them must still be there.
  for (Queue& queue : queues_) queue.abandon_drops();
}

void DeviceContext::watch_over(const std::shared_ptr<DeviceContext>& device) {
  device->memory.keep_alive_for_buffers(device);
  watch_process(std::shared_ptr<const std::function<void()>>{device, &device->at_exit_});
}

std::shared_ptr<DeviceContext> DeviceContext::owner_of(const Block& block) {
  return std::static_pointer_cast<DeviceContext>(block.manager->owner());
}

Queue& DeviceContext::borrow_queue() {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  // The new stream can then follow what was written so far without following all that comes later.
  for (Queue& queue : queues_) queue.mark_end();
  const auto idle = std::ranges::find_if(spare_queues_, &Queue::is_idle);
  if (idle != spare_queues_.end()) {
    Queue& queue = **idle;
    queue.drain_drops();
    spare_queues_.erase(idle);
    return queue;
  }
  return add_queue(driver.create("create a stream", driver.table.destroy_stream,
                                 driver.table.create_stream, driver.device()));
}

Queue& DeviceContext::borrow_queue_over(void* native) {
  const auto& handles = driver.require(driver.native_handles, "native handles");
  if (handles.wrap_stream == nullptr) driver.fail_without("wrapping a stream");
  Owned<cubedock_stream> stream = driver.create("wrap a stream", driver.table.destroy_stream,
                                                handles.wrap_stream, driver.device(), native);

  const std::scoped_lock lock{mutex_};
  // To follow a busy queue costs nothing where its stream is the same one.
  auto& spares = spare_foreign_queues_;
  auto spare =
      std::ranges::find(spares, native, [&](Queue* queue) { return foreign_streams_[queue]; });
  if (spare == spares.end()) spare = std::ranges::find_if(spares, &Queue::is_idle);
  Queue* queue = nullptr;
  if (spare != spares.end()) {
    queue = *spare;
    queue->move_to(std::move(stream));
    spares.erase(spare);
  } else {
    queue = &add_queue(std::move(stream));
  }
  foreign_streams_[queue] = native;
  queue->share();
  return *queue;
}

Queue& DeviceContext::add_queue(Owned<cubedock_stream> stream) {
  return queues_.emplace_back(driver, static_cast<Lane>(queues_.size()), settings.drop_queue,
                              std::move(stream));
}

void DeviceContext::give_back(Queue& queue) noexcept {
  if (!may_tear_down()) return;
  queue.count_foreign_work();
  queue.share(false);
  try {
    queue.mark_end();  // So that it can be seen to be idle the first time that anyone asks.
  } catch (const Error&) {
    // The next call that needs this fence reports the failure.
  }
  const std::scoped_lock lock{mutex_};
  (foreign_streams_.contains(&queue) ? spare_foreign_queues_ : spare_queues_).push_back(&queue);
}

bool DeviceContext::has_several_streams() {
  const std::scoped_lock lock{mutex_};
  return queues_.size() - spare_queues_.size() - spare_foreign_queues_.size() > 1;
}

void DeviceContext::synchronize() {
  // The caller may free what it lent as soon as this throws, so every stream is waited for first.
  std::exception_ptr first_failure;
  for (Queue* queue : queues()) {
    try {
      queue->synchronize();
    } catch (const Error& failure) {
      if (first_failure) settings.log(LogLevel::Error, "{}", failure.what());
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  retirement.poll();
  try {
    if (tracer) tracer->flush();
  } catch (const Error&) {
    if (!first_failure) throw;
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void DeviceContext::catch_up() {
  retirement.poll();
  if (tracer) tracer->collect();
}

void DeviceContext::retire(std::shared_ptr<void> object) noexcept {
  if (!may_tear_down()) return;
  Uses all;
  for (Queue* queue : queues()) all.add({queue, queue->issued()});
  retirement.add(all, std::move(object));
}

const std::string& DeviceContext::intern(const std::string& name) {
  const std::scoped_lock lock{mutex_};
  return *names_.insert(name).first;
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
  Access::block(buffer)->writes.wait();  // Left by a transfer that failed or was given up.
  return buffer;
}

void DeviceContext::check_owns(const Block* block, std::string_view role) const {
  if (block != nullptr && !owns(*block)) check_is(*owner_of(*block), role);
}

void DeviceContext::check_is(const DeviceContext& other, std::string_view role) const {
  if (&other == this) return;
  reject("{} is not on this stream's device, {}, but on {}{}", role, driver.id,
         other.driver.id == driver.id ? "another runtime's " : "", other.driver.id);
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
  const auto attempt = [&](const auto& step) {
    try {
      step();
      return true;
    } catch (const std::exception& failure) {
      settings.log(LogLevel::Error, "{}", failure.what());
      return false;
    }
  };
  for (Queue* queue : queues()) {
    queue->share(false);  // The stream's owner may be gone.
    // A wait that failed may have left the work running, on memory that is about to be freed.
    const auto synchronize = [&] { queue->synchronize(); };
    if (!attempt(synchronize)) attempt(synchronize);
  }
  if (tracer) attempt([&] { tracer->flush(); });
}

}  // namespace cubedock::detail

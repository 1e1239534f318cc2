#include "execution/device_context.hpp"

#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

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
      staging(driver.id + " (pinned host memory)", host_storage_, {.max_page_size = 32 * mib}),
      queues(driver, settings.drop_queue) {
  if (tracer) memory.observe([this](const MemoryCounters& total) { tracer->note_memory(total); });
}

DeviceContext::~DeviceContext() { finish(); }

void DeviceContext::watch_over(const std::shared_ptr<DeviceContext>& device) {
  device->memory.keep_alive_for_buffers(device);
  watch_process(std::shared_ptr<const std::function<void()>>{device, &device->at_exit_});
}

std::shared_ptr<DeviceContext> DeviceContext::owner_of(const Block& block) {
  return std::static_pointer_cast<DeviceContext>(block.manager->owner());
}

void DeviceContext::synchronize() {
  // The caller may free what it lent as soon as this throws, so every stream is waited for first.
  std::exception_ptr first_failure;
  for (Queue* queue : queues.all()) {
    try {
      queue->synchronize();
    } catch (const Error& failure) {
      if (first_failure) settings.log(LogLevel::Error, "{}", failure.what());
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  retirement.poll();
  queues.close_surplus();
  try {
    memory.catch_up();
    if (tracer) tracer->flush();
  } catch (const Error&) {
    if (!first_failure) throw;
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void DeviceContext::catch_up() {
  retirement.poll();
  queues.close_surplus();
  memory.catch_up();
  if (tracer) tracer->flush();
}

void DeviceContext::retire(std::shared_ptr<void> object) noexcept {
  if (!may_tear_down()) return;
  Uses all;
  for (Queue* queue : queues.all()) {
    if (const Use end{queue, queue->issued()}; !end.known_reached()) all.add(end);
  }
  retirement.add(all, std::move(object));
}

const std::string& DeviceContext::intern(const std::string& name) {
  const std::scoped_lock lock{mutex_};
  return *names_.insert(name).first;
}

void DeviceContext::trim() {
  for (Queue* queue : queues.all()) queue->drain_drops();
  staging.trim();
  memory.trim();
  retirement.poll();
  queues.trim();
}

void DeviceContext::share(Block& block) {
  shares_memory_ = true;
  ordering.share(block);
}

Buffer DeviceContext::allocate_staging(std::uint64_t size) {
  Buffer buffer;
  try {
    buffer = staging.allocate(size, 0);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    for (Queue* queue : queues.all()) queue->drain_drops();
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
  for (Queue* queue : queues.all()) {
    queue->share(false);  // The stream's owner may be gone.
    // A wait that failed may have left the work running, on memory that is about to be freed.
    const auto synchronize = [&] { queue->synchronize(); };
    if (!attempt(synchronize)) attempt(synchronize);
  }
  if (tracer) attempt([&] { tracer->flush(); });
}

}  // namespace cubedock::detail

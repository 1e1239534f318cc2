#include "execution/device_context.hpp"

#include "execution/kernels/kernel_cache.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <exception>
#include <utility>

namespace cubedock::detail {

DeviceContext::DeviceContext(std::shared_ptr<const Backend> backend, std::size_t index,
                             DeviceSettings device_settings)
    : settings(std::move(device_settings)),
      driver(std::move(backend), index, settings.log),
      timeline(settings.timeline
                   ? std::make_unique<TimelineRecorder>(driver, settings.log, settings.timeline)
                   : nullptr),
      storage(driver, CUBEDOCK_MEMORY_DEVICE),
      memory(driver.id, storage, settings.memory, settings.log),
      staging(driver),
      streams(driver,
              {settings.drop_queue, [this](const DropQueueFlush& flush) { report(flush); }}),
      kernels(std::make_unique<KernelCache>()) {
  if (timeline)
    memory.observe([this](const MemoryCounters& total) { timeline->note_memory(total); });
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
  for (DeviceStream* stream : streams.all()) {
    try {
      stream->synchronize();
    } catch (const Error& failure) {
      if (first_failure) settings.log(LogLevel::Error, "{}", failure.what());
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  retirement.poll();
  streams.close_surplus();
  try {
    memory.catch_up();
    if (timeline) timeline->flush();
  } catch (const Error&) {
    if (!first_failure) throw;
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void DeviceContext::catch_up() {
  retirement.poll();
  streams.close_surplus();
  memory.catch_up();
  if (timeline) timeline->flush();
}

void DeviceContext::retire(std::shared_ptr<void> object) noexcept {
  if (may_tear_down()) retirement.add(streams.unfinished(), std::move(object));
}

void DeviceContext::trim() {
  streams.drain_drops();
  staging.trim();
  memory.trim();
  retirement.poll();
  streams.trim();
}

void DeviceContext::check_owns(const Block* block, std::string_view role) const {
  if (block != nullptr && !owns(*block)) check_is(*owner_of(*block), role);
}

void DeviceContext::check_is(const DeviceContext& other, std::string_view role) const {
  if (&other == this) return;
  reject("{} is not on this stream's device, {}, but on {}{}", role, driver.id,
         other.driver.id == driver.id ? "another runtime's " : "", other.driver.id);
}

void DeviceContext::report(const DropQueueFlush& flush) const {
  if (!is_watched()) return;
  const std::string detail =
      fmt::format("{} staged, {} in all, after waiting {:.3f} ms", flush.count,
                  format_size(flush.size), flush.seconds_waited * 1e3);
  settings.log(LogLevel::Debug, "{}: stream {} flushed its drop queue: {}", driver.id,
               flush.stream_id, detail);
  if (timeline) timeline->note_moment(flush.stream_id, "drop queue flush", detail);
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
  for (DeviceStream* stream : streams.all()) {
    stream->share(false);  // The stream's owner may be gone.
    // A wait that failed may have left the work running, on memory that is about to be freed.
    const auto synchronize = [&] { stream->synchronize(); };
    if (!attempt(synchronize)) attempt(synchronize);
  }
  if (timeline) attempt([&] { timeline->flush(); });
}

}  // namespace cubedock::detail

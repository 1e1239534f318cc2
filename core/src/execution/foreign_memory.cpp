#include "execution/foreign_memory.hpp"

#include "execution/tensors/view.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <utility>

namespace cubedock::detail {
namespace {

/// Gives the memory back to its owner as it is destroyed.
class Loan {
 public:
  Loan(DeviceContext& device, RawMemory memory, std::function<void()> release)
      : device_(device), memory_(memory), release_(std::move(release)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    if (!may_tear_down()) return;
    if (memory_.handle != nullptr)
      device_.driver.table.deallocate(device_.driver.device(), memory_.handle);
    try {
      if (release_) release_();
    } catch (const std::exception& failure) {
      device_.settings.log(LogLevel::Error, "a wrapped buffer's release failed: {}",
                           failure.what());
    }
  }

 private:
  DeviceContext& device_;
  RawMemory memory_;
  std::function<void()> release_;
};

struct WrappedBlock final : ForeignBlock {
  void release() noexcept override {
    writes.add(reads);
    // A guest's has no uses, and must not make the retirement put fences into streams.
    if (shared != nullptr || !writes.empty()) device->retirement.add(writes, std::move(loan), size);
    delete this;
  }

  std::shared_ptr<DeviceContext> device;
  std::shared_ptr<Loan> loan;
  Page whole;
};

Buffer wrap_unordered(const std::shared_ptr<DeviceContext>& device, const NativeBuffer& memory,
                      std::function<void()> release) {
  const Driver& driver = device->driver;
  const auto& native = driver.require(driver.native_handles, "native handles");
  if (native.wrap_memory == nullptr) driver.fail_without("wrapping memory");
  if (memory.size == 0) {
    const Loan over_at_once{*device, {}, std::move(release)};
    return {};
  }
  const auto address = reinterpret_cast<std::uintptr_t>(memory.pointer);
  if (memory.object == 0 && (address == 0 || memory.offset != 0)) {
    reject("wrap_buffer: give a pointer, or an object and an offset in it");
  }
  const std::uint64_t offset = memory.object != 0 ? memory.offset : address % max_alignment;
  const std::uint64_t size = saturating_add(offset, memory.size);
  if (size > max_size) reject("wrap_buffer: {} bytes are too many: the limit is 2^60", memory.size);

  auto block = std::make_unique<WrappedBlock>();
  RawMemory& raw = block->whole.memory;
  driver.call("wrap memory", native.wrap_memory, driver.device(),
              memory.object != 0 ? 0 : address - offset, memory.object, size, &raw.handle);
  raw.address = native.memory_address(raw.handle);
  raw.object = native.memory_object(raw.handle);
  if (driver.native_device().api == "host") {
    raw.host_pointer = static_cast<std::byte*>(memory.pointer) - offset;
  }
  block->loan = std::make_shared<Loan>(*device, raw, std::move(release));
  block->device = device;
  block->whole.size = size;
  block->page = &block->whole;
  block->offset = offset;
  block->size = block->requested = memory.size;
  block->manager = &device->memory;
  block->references = 1;
  return Access::make<Buffer>(static_cast<Block*>(block.release()));
}

}  // namespace

Buffer wrap_memory(const std::shared_ptr<DeviceContext>& device, const NativeBuffer& memory,
                   std::function<void()> release) {
  device->retirement.keep_pace();
  Buffer buffer = wrap_unordered(device, memory, std::move(release));
  if (Block* block = Access::block(buffer)) device->ordering.share(*block);
  return buffer;
}

Buffer guest_memory(const std::shared_ptr<DeviceContext>& device, const NativeBuffer& memory) {
  return wrap_unordered(device, memory, {});
}

Owned<cubedock_stream> wrap_native_stream(const Driver& driver, void* native) {
  const auto& handles = driver.require(driver.native_handles, "native handles");
  if (handles.wrap_stream == nullptr) driver.fail_without("wrapping a stream");
  return driver.create("wrap a stream", driver.table.destroy_stream, handles.wrap_stream,
                       driver.device(), native);
}

}  // namespace cubedock::detail

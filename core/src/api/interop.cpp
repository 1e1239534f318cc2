#include "execution/foreign_memory.hpp"
#include "execution/tensors/view.hpp"
#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/guest.hpp>
#include <cubedock/interop.hpp>

#include <boost/container/small_vector.hpp>

#include <optional>
#include <utility>

namespace cubedock {

using namespace detail;

namespace {

NativeBuffer native_part(Block* block, std::uint64_t offset, std::uint64_t size) {
  check_not_forked();
  if (size == 0) return {};
  const std::shared_ptr<DeviceContext> device = DeviceContext::owner_of(*block);
  device->driver.require(device->driver.native_handles, "native handles");
  device->ordering.share(*block);

  const RawMemory& page = block->page->memory;
  offset += block->offset;
  NativeBuffer result{.size = size, .object = page.object};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI passes addresses as numbers.
  if (page.address != 0) result.pointer = reinterpret_cast<void*>(page.address + offset);
  if (result.object != 0) result.offset = offset;
  return result;
}

void* handle_of(const Driver& driver, const Command& command) {
  const auto& native = driver.require(driver.native_handles, "native handles");
  if (native.stream == nullptr) driver.fail_without("native streams");
  void* handle = nullptr;
  driver.call("give a native stream", native.stream, command.stream, &handle);
  return handle;
}

}  // namespace

NativeDevice native_device(const Device& device) {
  return Access::state(device)->driver.native_device();
}

NativeBuffer native_buffer(const Buffer& buffer) {
  return native_part(Access::block(buffer), 0, buffer.size());
}

NativeBuffer native_buffer(const Tensor& tensor) {
  const View& view = view_of(tensor, "native_buffer: the tensor");
  return native_part(view.block, view.offset, view.span());
}

void* native_stream(const Stream& stream) {
  StreamState& state = *Access::state(stream);
  DeviceStream& device_stream = state.device_stream("work on a native stream outside run_native");
  void* handle = handle_of(state.driver(), state.begin({}, {}));
  device_stream.share();
  return handle;
}

void run_native(const Stream& stream, const std::vector<BufferAccess>& accesses,
                const std::function<void(void*)>& queue_work) {
  StreamState& state = *Access::state(stream);
  state.driver().require(state.driver().native_handles, "native handles");
  boost::container::small_vector<BlockAccess, 8> blocks;
  for (const BufferAccess& access : accesses) {
    Block* block = Access::block(access.buffer);
    state.device().check_owns(block, "run_native: a buffer");
    if (block != nullptr) blocks.push_back({block, access.writes});
  }

  const auto begin = [&] { return state.begin({}, {blocks.data(), blocks.size()}); };
  std::optional<void*> handle;
  try {
    if (!state.records_list()) handle = handle_of(state.driver(), begin());
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::Unsupported) throw;
  }
  if (!handle) {
    DeviceStream& device_stream = state.device_stream("native work");
    device_stream.finish(device_stream.issued());
    return queue_work(nullptr);
  }

  // No lock is held meanwhile, so a fence may come before the work. The uses are noted again.
  const auto note_uses = [&] { static_cast<void>(begin()); };
  try {
    queue_work(*handle);
  } catch (...) {
    note_uses();
    throw;
  }
  note_uses();
}

Buffer wrap_buffer(const Device& device, const NativeBuffer& memory,
                   std::function<void()> release) {
  return wrap_memory(Access::state(device), memory, std::move(release));
}

Stream wrap_stream(const Device& device, void* native_stream) {
  return Access::make<Stream>(std::make_shared<StreamState>(Access::state(device), native_stream));
}

Tensor guest_tensor(const Device& device, void* pointer, TensorLayout layout) {
  const std::uint64_t span = view_of(layout).span();
  Buffer buffer =
      guest_memory(Access::state(device), {pointer, span != 0 ? layout.offset + span : 0});
  return {std::move(buffer), std::move(layout)};
}

Stream guest_stream(const Device& device, void* native_stream, GuestAllocator allocate) {
  return Access::make<Stream>(
      std::make_shared<StreamState>(Access::state(device), native_stream, std::move(allocate)));
}

}  // namespace cubedock

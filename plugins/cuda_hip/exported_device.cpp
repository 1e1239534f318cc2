#include "cuda_hip/exported_device.hpp"

#include "cuda_hip/memory.hpp"
#include "cuda_hip/recorder.hpp"
#include "cuda_hip/stream.hpp"
#include "cuda_hip/user_code.hpp"

#include <bit>

namespace cubedock::gpu {

std::unique_ptr<sdk::Memory> ExportedDevice::allocate(sdk::MemoryKind kind, std::uint64_t size) {
  if (kind == sdk::MemoryKind::Host) return std::make_unique<PinnedMemory>(device_.context(), size);
  return std::make_unique<DeviceMemory>(device_.context(), size);
}

std::unique_ptr<sdk::Stream> ExportedDevice::create_stream() {
  return std::make_unique<Stream>(device_);
}

std::unique_ptr<sdk::Stream> ExportedDevice::create_recorder() {
  return std::make_unique<Recorder>(device_);
}

sdk::Extensions ExportedDevice::extensions() const {
  return {.transform = true,
          .timing = true,
          .graphs = true,
          .native = device_.context().native(),
          .peer_copies = true};
}

std::shared_ptr<sdk::ModuleLoader> ExportedDevice::create_module_loader() {
  return std::make_shared<ModuleLoader>(device_);
}

bool ExportedDevice::connect(sdk::Device& peer) {
  return device_.connect(static_cast<ExportedDevice&>(peer).device_);
}

std::unique_ptr<sdk::Memory> ExportedDevice::wrap_memory(std::uint64_t address,
                                                         std::uint64_t object, std::uint64_t size) {
  if (object != 0) {
    throw Error(ErrorCode::InvalidArgument, "this API knows memory by pointer, not by object");
  }
  return std::make_unique<ForeignMemory>(device_.context(), address, size);
}

std::unique_ptr<sdk::Stream> ExportedDevice::wrap_stream(void* native) {
  return std::make_unique<Stream>(device_, checked_stream(native));
}

StreamHandle ExportedDevice::checked_stream(void* native) const {
  // Both vendors have these two besides null.
  constexpr std::uintptr_t legacy_stream = 1, per_thread_stream = 2;
  const auto number = std::bit_cast<std::uintptr_t>(native);
  if (number == per_thread_stream) {
    throw Error(ErrorCode::Unsupported,
                "the per-thread default stream is another stream on each thread, and any thread "
                "may use a stream of cubedock's; create a stream and wrap that");
  }
  const auto stream = static_cast<StreamHandle>(native);
  if (number > legacy_stream && !device_.context().owns(stream)) {
    throw Error(ErrorCode::InvalidArgument, "the stream belongs to another device or context");
  }
  return stream;
}

}  // namespace cubedock::gpu

// What can be checked without the native API: the plugin's handles are given back to it.
#include "cases/cases.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <cstring>

namespace cubedock::conform {
namespace {

constexpr std::uint64_t shared_size = 65536;

std::string_view api_of(const Subject& subject) {
  const cubedock_native_device* given = subject.native_handles.device(subject.device);
  require(given != nullptr, "device gave NULL");
  const char* api = sdk::detail::current(given).api;
  require(api != nullptr && *api != '\0', "the native device names no API");
  return api;
}

/// Gives the reason where the plugin does without an optional slot.
template <class Function, class... Arguments>
std::string try_optional(const Slot<Function>& slot, const Arguments&... arguments) {
  if (slot.function == nullptr) return fmt::format("the optional {} is NULL", slot.name);
  const Outcome outcome = slot.attempt(arguments...);
  if (outcome.status == CUBEDOCK_UNSUPPORTED) return outcome.message;
  outcome.expect(CUBEDOCK_OK);
  return {};
}

/// The objects of `body` are gone before the case is skipped.
auto skipping(std::string (*body)(const Subject&)) {
  return [body](Subject& subject) {
    if (std::string reason = body(subject); !reason.empty()) throw Skip{std::move(reason)};
  };
}

void memory_handles(Subject& subject) {
  const NativeHandlesSlots& native = subject.native_handles;
  Stream stream{subject};
  const Bytes bytes = pattern(shared_size, 1);
  const Memory memory{subject, on_device, shared_size};
  const std::uint64_t address = native.memory_address(memory.handle);
  const std::uint64_t object = native.memory_object(memory.handle);
  require(address % std::max(subject.info.alignment, 1UL) == 0,
          "the address is {:#x}, and the device's alignment is {}", address,
          subject.info.alignment);

  const Memory other{subject, on_device, shared_size};
  const std::uint64_t next = native.memory_address(other.handle);
  require(address == 0 || address + shared_size <= next || next + shared_size <= address,
          "two allocations of {} bytes are at {:#x} and {:#x}", shared_size, address, next);
  stream.write(memory.at(), bytes);
  require(address == native.memory_address(memory.handle), "memory_address changed");
  require(object == native.memory_object(memory.handle), "memory_object changed");
  if (api_of(subject) != "host" || address == 0) return;
  require(std::memcmp(reinterpret_cast<const void*>(address), bytes.data(), shared_size) == 0,
          "the memory's bytes are not at its address");
}

std::string wrap_memory(const Subject& subject) {
  const NativeHandlesSlots& native = subject.native_handles;
  Stream stream{subject};
  const Memory memory{subject, on_device, 2 * shared_size};
  // An address need only be a multiple of 16, and an object is taken from its start.
  const std::uint64_t object = native.memory_object(memory.handle);
  const cubedock_address part = memory.at(object == 0 ? 16 : 0);
  stream.write(part, pattern(shared_size, 1));
  cubedock_memory* made = nullptr;
  std::string reason =
      try_optional(native.wrap_memory, subject.device,
                   native.memory_address(memory.handle) + part.offset, object, shared_size, &made);
  if (!reason.empty()) return reason;

  Memory wrapped{subject, made, shared_size};
  stream.expect(wrapped.at(), pattern(shared_size, 1), "the wrapper of memory that was written");
  stream.write(wrapped.at(), pattern(shared_size, 2));
  wrapped = {};
  const Memory successor = stream.upload(pattern(shared_size, 3));
  stream.expect(part, pattern(shared_size, 2), "memory whose wrapper was written and freed");
  return {};
}

std::string wrap_stream(const Subject& subject) {
  const NativeHandlesSlots& native = subject.native_handles;
  std::optional<Stream> owner{subject};
  void* handle = nullptr;
  cubedock_stream* made = nullptr;
  std::string reason = try_optional(native.stream, *owner, &handle);
  if (reason.empty()) reason = try_optional(native.wrap_stream, subject.device, handle, &made);
  if (!reason.empty()) return reason;

  const Stream wrapper{subject, {made, subject.plugin.destroy_stream}};
  Backlog backlog{subject};
  const Memory a = owner->upload(pattern(shared_size, 1)),
               b = owner->upload(pattern(shared_size, 2));
  const Memory c = owner->upload(pattern(shared_size, 3));
  // Asking for the handle is the call on the stream that has to come before native work.
  backlog.queue(*owner);
  owner->copy(b.at(), a.at(), shared_size);
  native.stream(*owner, &handle);
  wrapper.copy(c.at(), b.at(), shared_size);
  wrapper.finish();
  owner->expect(c.at(), pattern(shared_size, 1),
                "a copy on the wrapper of what the owner had copied");
  subject.note("the wrapper's end, once the native stream is gone");
  owner.reset();
  return {};
}

}  // namespace

Cases native_handles_cases() {
  return {
      {"native_handles.device", "The native device names its API.", api_of},
      {"native_handles.memory", "Memory has an address and an object that never change.",
       memory_handles},
      {"native_handles.wrap_memory", "Wrapped memory is the owner's, and free leaves it alone.",
       skipping(wrap_memory)},
      {"native_handles.wrap_stream",
       "A wrapped stream's commands go to the native one, which its owner may destroy first.",
       skipping(wrap_stream)},
  };
}

}  // namespace cubedock::conform

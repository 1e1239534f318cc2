#include "execution/tensors/copy.hpp"

#include "execution/tensors/host_transfer.hpp"
#include "execution/tensors/moves.hpp"
#include "execution/tensors/overlap.hpp"
#include "execution/tensors/peer_copy.hpp"
#include "support/fail.hpp"

#include <cstring>

namespace cubedock::detail {
namespace {

bool has_host_address(const View& view) {
  const RawMemory& memory = view.block->page->memory;
  return memory.address == reinterpret_cast<std::uintptr_t>(memory.host_pointer);
}

/// Two runtimes can wrap one array, of the host's or of a device that takes plain pointers.
bool may_meet(const DeviceContext& device, const View& destination, const View& source) {
  if (device.owns(*source.block)) return true;
  if (has_host_address(destination) && has_host_address(source)) return true;
  const auto& native = device.driver.native_handles;
  return native && native->wrap_memory != nullptr && destination.block->page->memory.object == 0 &&
         DeviceContext::owner_of(*source.block)->driver.id == device.driver.id;
}

}  // namespace

void check_writable(const StreamState& stream, const View& view, std::string_view role) {
  stream.device().check_owns(view.block, role);
  if (overlaps_itself(view)) {
    reject("{} overlaps itself: shape {} with strides {}", role, format_shape(view.extents()),
           format_shape({view.strides.data(), view.rank}));
  }
}

std::optional<View> checked_source(const StreamState& stream, const View& destination,
                                   const View& source) {
  check_writable(stream, destination, "copy: the destination");
  check_converts(stream.driver(), destination.dtype, source.dtype);
  const View spread = broadcast(source, destination.extents(), "copy: the source");
  if (destination.element_count() == 0) return std::nullopt;
  if (same_elements(destination, spread)) {
    return stream.device().owns(*source.block) ? std::nullopt : std::optional{spread};
  }
  if (may_meet(stream.device(), destination, source) && overlap(destination, source)) {
    reject("copy: the destination overlaps the source");
  }
  return spread;
}

void copy(StreamState& stream, const View& destination, const View& source) {
  if (stream.device().owns(*source.block)) {
    issue_copy(stream, destination, source);
    return;
  }
  View to = destination, from = source;
  simplify(to, from);
  if (!try_copy_from_peer(stream, to, from)) copy_from_other_device(stream, to, from);
}

void fill(StreamState& stream, const View& destination, long double value) {
  check_writable(stream, destination, "fill: the destination");
  if (destination.element_count() == 0) return;
  std::uint64_t bits = 0;
  visit_dtype(destination.dtype, [&]<class T>(T) {
    const T element = element_cast<T>(value);
    std::memcpy(&bits, &element, sizeof element);
  });

  if (try_issue_fill(stream, destination, bits)) return;

  static_cast<void>(stream.device_stream("on a device with no kernel for it, a fill"));
  const std::uint64_t size = size_of(destination.dtype);
  write_from(stream, destination, [&](std::span<std::byte> piece, std::uint64_t) {
    for (std::uint64_t at = 0; at < piece.size(); at += size) std::memcpy(&piece[at], &bits, size);
  });
}

}  // namespace cubedock::detail

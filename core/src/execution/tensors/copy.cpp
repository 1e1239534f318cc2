#include "execution/tensors/copy.hpp"

#include "execution/tensors/host_transfer.hpp"
#include "execution/tensors/overlap.hpp"
#include "execution/tensors/peer_copy.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace cubedock::detail {
namespace {

/// Orders the axes so that the destination is walked in the order of its addresses, then joins
/// what can be joined.
void simplify(View& destination, View& source) {
  for (std::size_t sorted = 1; sorted < destination.rank; ++sorted) {
    for (std::size_t axis = sorted;
         axis > 0 && destination.strides[axis - 1] < destination.strides[axis]; --axis) {
      for (View* view : {&destination, &source}) {
        std::swap(view->shape[axis - 1], view->shape[axis]);
        std::swap(view->strides[axis - 1], view->strides[axis]);
      }
    }
  }
  collapse(std::array{&destination, &source});
}

cubedock_strided to_abi(const View& view) {
  cubedock_strided side{.address = view.block != nullptr ? view.address() : cubedock_address{},
                        .dtype = static_cast<std::uint64_t>(view.dtype),
                        .strides = {}};
  std::copy_n(view.strides.begin(), view.rank, side.strides);
  return side;
}

void transform(const Driver& driver, const Command& command, const View& destination,
               const View& source, std::uint64_t fill_bits = 0) {
  cubedock_transform transform{sizeof transform,    destination.rank, {},
                               to_abi(destination), to_abi(source),   fill_bits};
  std::ranges::copy(destination.extents(), transform.shape);
  driver.call(source.block != nullptr ? "copy a tensor" : "fill a tensor",
              driver.transform->transform, command.stream, &transform);
}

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

/// One plain copy for each contiguous run.
void copy_runs(const Driver& driver, const Command& command, const View& destination,
               const View& source) {
  const std::size_t last = destination.rank - 1;
  const bool has_runs = destination.strides[last] == 1 && source.strides[last] == 1;
  const std::uint64_t size = size_of(source.dtype) * (has_runs ? source.shape[last] : 1);
  for_each_index(source.shape, has_runs ? last : source.rank, [&](const Extents& index) {
    const auto address = [&](const View& view) {
      return cubedock_address{view.address().memory,
                              view.address().offset + offset_of(view, index)};
    };
    driver.call("copy memory", driver.table.copy, command.stream, address(destination),
                address(source), size);
  });
}

}  // namespace

std::string describe(const StreamState& stream, const View& view) {
  if (!stream.device().timeline) return {};
  return fmt::format("{} bytes of {}", view.dense_size(), to_string(view.dtype));
}

void check_writable(const StreamState& stream, const View& view, std::string_view role) {
  stream.device().check_owns(view.block, role);
  if (overlaps_itself(view)) {
    reject("{} overlaps itself: shape {} with strides {}", role, format_shape(view.extents()),
           format_shape({view.strides.data(), view.rank}));
  }
}

std::uint64_t issue_copy(StreamState& stream, View destination, View source,
                         std::string_view name) {
  const Driver& driver = stream.driver();
  const bool converts = destination.dtype != source.dtype;
  simplify(destination, source);

  const Command command =
      stream.begin({name, describe(stream, destination)},
                   std::array<BlockAccess, 2>{{{source.block, false}, {destination.block, true}}});
  if (driver.transform && (converts || !destination.is_contiguous() || !source.is_contiguous())) {
    transform(driver, command, destination, source);
  } else {
    copy_runs(driver, command, destination, source);
  }
  return command.position;
}

void copy(StreamState& stream, const View& destination, const View& source) {
  check_writable(stream, destination, "copy: the destination");
  if (destination.dtype != source.dtype) {
    stream.driver().require(stream.driver().transform, "conversions between types");
  }
  View spread = broadcast(source, destination.extents(), "copy: the source");
  if (destination.element_count() == 0) return;
  const bool is_same = same_elements(destination, spread);
  if (!is_same && may_meet(stream.device(), destination, source) && overlap(destination, source)) {
    reject("copy: the destination overlaps the source");
  }
  if (stream.device().owns(*source.block)) {
    if (!is_same) issue_copy(stream, destination, spread);
    return;
  }
  View target = destination;
  simplify(target, spread);
  if (!try_copy_from_peer(stream, target, spread)) copy_from_other_device(stream, target, spread);
}

void fill(StreamState& stream, const View& destination, double value) {
  check_writable(stream, destination, "fill: the destination");
  if (destination.element_count() == 0) return;
  std::uint64_t bits = 0;
  visit_dtype(destination.dtype, [&]<class T>(T) {
    const T element = element_cast<T>(value);
    std::memcpy(&bits, &element, sizeof element);
  });

  if (!stream.driver().transform) {
    const std::uint64_t size = size_of(destination.dtype);
    write_from(stream, destination, [&](std::span<std::byte> piece, std::uint64_t) {
      for (std::uint64_t at = 0; at < piece.size(); at += size)
        std::memcpy(&piece[at], &bits, size);
    });
    return;
  }
  View target = destination;
  View nothing{.dtype = target.dtype, .rank = target.rank, .shape = target.shape};
  simplify(target, nothing);
  const Command command = stream.begin({"fill", describe(stream, destination)},
                                       std::array{BlockAccess{target.block, true}});
  transform(stream.driver(), command, target, nothing, bits);
}

}  // namespace cubedock::detail

#include "execution/tensors/copy.hpp"
#include "execution/tensors/host_transfer.hpp"
#include "formula/transposition.hpp"
#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/errand.hpp"
#include "support/fail.hpp"

#include <cubedock/device.hpp>
#include <cubedock/layout_policy.hpp>
#include <cubedock/stream.hpp>

#include <utility>

namespace cubedock {
namespace detail {

struct EventState {
  std::shared_ptr<DeviceContext> device;
  DeviceStream& device_stream;
  std::uint64_t position;
};

struct TimestampState {
  std::shared_ptr<DeviceContext> device;
  Owned<cubedock_timestamp> timestamp;
};

}  // namespace detail

using namespace detail;

namespace {

std::uint64_t count_of(DType dtype, const View& view) {
  if (view.dtype != dtype) {
    reject("download: the tensor is {}, not {}", to_string(view.dtype), to_string(dtype));
  }
  return view.element_count();
}

/// Where host values of another type are converted: the tensor itself if they have its own.
Tensor in_host_type(const Stream& stream, std::string_view name, const Tensor& tensor, DType dtype,
                    std::size_t host_size) {
  const View& view = view_of(tensor, name);
  if (host_size / size_of(dtype) != view.element_count()) {
    reject("{} has shape {}, but the host has {} values", name, format_shape(view.extents()),
           host_size / size_of(dtype));
  }
  return dtype == view.dtype ? tensor : Tensor{stream.allocate(host_size), {dtype, tensor.shape()}};
}

}  // namespace

bool Event::reached() const {
  const EventState& event = *held(state_);
  return event.device_stream.has_finished(event.position);
}

void Event::wait() const {
  const EventState& event = *held(state_);
  event.device_stream.finish(event.position);
}

double Timestamp::seconds_since(const Timestamp& start) const {
  if (held(start.state_)->device != held(state_)->device)
    reject("the timestamps are of different devices");
  // A fence to poll would cover later work too, and one made with each reading would disturb it.
  return run_interruptibly([from = start.state_, to = state_] {
    return seconds_between(to->device->driver, from->timestamp.get(), to->timestamp.get());
  });
}

bool PendingDownload::ready() const { return held(state_)->ready(); }

void PendingDownload::wait() const { held(state_)->wait(); }

void PendingDownload::get_into(std::span<std::byte> destination) const {
  held(state_)->read(destination);
}

std::uint64_t PendingDownload::count_as(DType dtype) const {
  return count_of(dtype, held(state_)->layout);
}

Device Stream::device() const {
  return Access::make<Device>(std::static_pointer_cast<DeviceState>(held(state_)->shared_device()));
}

Buffer Stream::allocate(std::uint64_t size, Lifetime lifetime) const {
  return held(state_)->allocate(size, lifetime);
}

Tensor Stream::allocate(DType dtype, const Shape& shape, Lifetime lifetime) const {
  if (const GuestAllocator& theirs = held(state_)->guest_allocator()) return theirs(dtype, shape);
  TensorLayout layout{dtype, shape};
  if (const MemoryConfig& memory = state_->device().settings.memory;
      memory.layout == MemoryLayout::Pitched) {
    const PitchedMemoryLayoutPolicy policy{state_->driver().info.alignment, memory.pitch_alignment};
    layout.strides = policy.strides({dtype, shape});
  }
  Buffer buffer = allocate(view_of(layout).span(), lifetime);
  return {std::move(buffer), std::move(layout)};
}

PendingDownload Stream::download_async(const Tensor& source) const {
  return Access::make<PendingDownload>(
      std::make_shared<DownloadState>(*held(state_), view_of(source, "download: the source")));
}

void Stream::upload_into(const Tensor& destination, std::span<const std::byte> source) const {
  detail::write(*held(state_), view_of(destination, "upload: the destination"), source);
}

void Stream::download_into(std::span<std::byte> destination, const Tensor& source) const {
  detail::read(*held(state_), destination, view_of(source, "download: the source"));
}

void Stream::upload_converted(const Tensor& destination, DType given,
                              std::span<const std::byte> source) const {
  const Tensor arrived =
      in_host_type(*this, "upload: the destination", destination, given, source.size());
  upload_into(arrived, source);
  if (given != destination.dtype()) copy(destination, arrived);
}

void Stream::download_converted(std::span<std::byte> destination, DType wanted,
                                const Tensor& source) const {
  // A recording refuses the download, and must not be left with its conversion.
  static_cast<void>(held(state_)->device_stream("a download"));
  const Tensor leaving =
      in_host_type(*this, "download: the source", source, wanted, destination.size());
  if (wanted != source.dtype()) copy(leaving, source);
  download_into(destination, leaving);
}

void Stream::upload_into(const Buffer& destination, std::span<const std::byte> source,
                         std::uint64_t offset) const {
  detail::write(*held(state_), bytes_of(destination, offset, source.size()), source);
}

void Stream::download_into(std::span<std::byte> destination, const Buffer& source,
                           std::uint64_t offset) const {
  detail::read(*held(state_), destination, bytes_of(source, offset, destination.size()));
}

void Stream::copy(const Tensor& destination, const Tensor& source) const {
  detail::StreamState& stream = *held(state_);
  const View& to = view_of(destination, "copy: the destination");
  const std::optional<View> from = checked_source(stream, to, view_of(source, "copy: the source"));
  if (!from) return;
  if (formula::is_transposition(stream, to, *from)) return formula::transpose(*this, to, *from);
  detail::copy(stream, to, *from);
}

Tensor Stream::contiguous(const Tensor& source) const {
  const View& view = view_of(source, "contiguous: the source");
  held(state_)->device().check_owns(view.block, "contiguous: the source");
  if (view.is_contiguous()) return source;
  Tensor dense{allocate(view.dense_size()), {source.dtype(), source.shape()}};
  copy(dense, source);
  return dense;
}

void Stream::fill(const Tensor& destination, double value) const {
  fill_exactly(destination, value);
}

void Stream::fill_exactly(const Tensor& destination, long double value) const {
  detail::fill(*held(state_), view_of(destination, "fill: the destination"), value);
}

void Stream::replay(const Graph& graph) const {
  detail::replay(*held(state_), *Access::state(graph));
}

Event Stream::create_event() const {
  DeviceStream& device_stream = held(state_)->device_stream("an event");
  device_stream.count_foreign_work();
  return Access::make<Event>(std::make_shared<EventState>(
      EventState{state_->shared_device(), device_stream, device_stream.mark_end()}));
}

Timestamp Stream::create_timestamp() const {
  return Access::make<Timestamp>(std::make_shared<TimestampState>(
      TimestampState{held(state_)->shared_device(), detail::create_timestamp(*held(state_))}));
}

void Stream::wait(const Event& event) const {
  const EventState& awaited = *Access::state(event);
  held(state_)->device().check_is(*awaited.device, "the event");
  state_->device().ordering.follow(state_->device_stream("a wait"),
                                   {&awaited.device_stream, awaited.position});
}

void Stream::synchronize() const {
  held(state_)->device_stream("a synchronize").synchronize();
  state_->device().catch_up();
}

std::uint64_t Stream::count_as(DType dtype, const Tensor& tensor) {
  return count_of(dtype, view_of(tensor, "download: the source"));
}

}  // namespace cubedock

#include "execution/tensors/host_transfer.hpp"

#include "execution/tensors/copy.hpp"
#include "execution/tensors/moves.hpp"
#include "execution/tensors/pieces.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/interrupt.hpp>

#include <array>
#include <cstring>
#include <functional>
#include <utility>

namespace cubedock::detail {
namespace {

std::span<std::byte> host_bytes(const Buffer& staged) {
  const Block& block = *Access::block(staged);
  return {block.page->memory.host_pointer + block.offset, block.requested};
}

/// Pinned memory that holds a piece densely.
struct Staged {
  Staged(DeviceContext& device, const View& piece)
      : buffer(device.staging.allocate(piece.dense_size(), device.streams)),
        view{Access::block(buffer), 0, piece.dtype, piece.rank, piece.shape} {
    view.set_dense_strides();
  }

  Buffer buffer;
  View view;
};

/// Has `produce` fill each piece in the form of `source`, and queues its copy.
void write_staged(StreamState& stream, std::span<const Piece> pieces, const View& destination,
                  const View& source,
                  const std::function<void(std::span<std::byte>, const Piece&)>& produce) {
  DeviceStream& device_stream = stream.device_stream("an upload");
  const bool has_company = stream.device().streams.has_lent_several();
  if (has_company)
    static_cast<void>(
        device_stream.poll(device_stream.issued()));  // Frees the last upload's pieces.
  for_each_piece(pieces, [&](const Piece& piece) {
    device_stream.drops.poll();
    Staged staged{stream.device(), piece.of(source)};
    produce(host_bytes(staged.buffer), piece);
    issue_copy(stream, piece.of(destination), staged.view, "upload");
    device_stream.drops.push(std::move(staged.buffer));
  });
  // Uploads are what streams most often share. A fence made only when another stream first reads
  // this one would also cover the readers that were queued here in the meantime.
  if (has_company) device_stream.mark_end();
}

/// Whether the host can copy a collapsed view in runs of bytes.
bool is_in_reach(const View& view) {
  return view.block->page->memory.host_pointer != nullptr && view.strides[view.rank - 1] == 1;
}

/// Calls `touch` for each run of the view's bytes, unless a stream still needs them.
bool try_in_place(DeviceContext& device, std::span<const Piece> pieces, const View& view,
                  bool writes, const DenseSource& touch) {
  std::byte* start = view.block->page->memory.host_pointer + view.block->offset;
  const InterruptScope unchecked{nullptr};  // A check that used the memory would wait for itself.
  return device.ordering.try_on_host({view.block, writes}, [&] {
    for_each_piece(pieces, [&](const Piece& piece) {
      const View part = piece.of(view);
      const std::uint64_t run = part.shape[part.rank - 1] * size_of(part.dtype);
      std::uint64_t offset = piece.first_element * size_of(part.dtype);
      for_each_index(part.shape, part.rank - 1, [&](const Extents& index) {
        touch({start + part.offset + offset_of(part, index), run}, offset);
        offset += run;
      });
    });
  });
}

/// Whether host data reaches into the view's stretch of memory, as that of a wrapped array can.
/// One piece could then overwrite what a later one has yet to read.
bool shares_memory(std::span<const std::byte> data, const View& view) {
  if (data.empty() || view.block->page->memory.host_pointer == nullptr) return false;
  const std::byte* start = view.block->page->memory.host_pointer + view.address().offset;
  return std::less{}(data.data(), start + view.span()) &&
         std::less{}(start, data.data() + data.size());
}

/// Waits for the stream and for all that wrote the view, and throws if any of that failed.
void finish_writes(StreamState& stream, const View& view) {
  const std::uint64_t position =
      stream.begin({}, std::array{BlockAccess{view.block, false}}).position;
  stream.device_stream("a download").finish(position);
}

void check_host_size(std::string_view operation, const View& view, std::size_t size) {
  if (size == view.dense_size()) return;
  reject("{}: a {} tensor of shape {} has {} bytes, but the host data has {}", operation,
         to_string(view.dtype), format_shape(view.extents()), view.dense_size(), size);
}

}  // namespace

void write_from(StreamState& stream, View destination, const DenseSource& produce) {
  DeviceStream& device_stream = stream.device_stream("an upload");
  const std::vector<Piece> pieces = cut(std::array{&destination});
  if (pieces.empty()) return;
  // Once other code has a hand in the memory, a block's own uses may not be all of them.
  const auto may_overtake = [&] {
    return !stream.device().ordering.has_shared_blocks() || device_stream.is_idle();
  };
  if (is_in_reach(destination) && may_overtake() &&
      try_in_place(stream.device(), pieces, destination, true, produce)) {
    return;
  }
  write_staged(stream, pieces, destination, destination, [&](auto bytes, const Piece& piece) {
    produce(bytes, piece.first_element * size_of(destination.dtype));
  });
}

void write(StreamState& stream, const View& destination, std::span<const std::byte> source) {
  check_writable(stream, destination, "upload: the destination");
  check_host_size("upload", destination, source.size());
  std::vector<std::byte> apart;
  if (shares_memory(source, destination)) {
    apart.assign(source.begin(), source.end());
    source = apart;
  }
  write_from(stream, destination, [&](std::span<std::byte> stretch, std::uint64_t offset) {
    std::memcpy(stretch.data(), &source[offset], stretch.size());
  });
}

void read(StreamState& stream, std::span<std::byte> destination, const View& source) {
  DeviceStream& device_stream = stream.device_stream("a download");
  stream.device().check_owns(source.block, "download: the source");
  check_host_size("download", source, destination.size());
  if (shares_memory(destination, source)) {
    std::vector<std::byte> apart(destination.size());
    read(stream, apart, source);
    std::memcpy(destination.data(), apart.data(), apart.size());
    return;
  }
  View view = source;
  const std::vector<Piece> pieces = cut(std::array{&view});
  if (pieces.empty()) return;

  const auto take = [&](std::span<std::byte> stretch, std::uint64_t offset) {
    std::memcpy(&destination[offset], stretch.data(), stretch.size());
  };
  // Between the pieces, a failure of earlier work could be taken for a lack of staging memory.
  if (is_in_reach(view) || pieces.size() > 1) finish_writes(stream, view);
  if (is_in_reach(view) && try_in_place(stream.device(), pieces, view, false, take)) return;
  for_each_piece(pieces, [&](const Piece& piece) {
    const Staged staged{stream.device(), piece.of(view)};
    device_stream.finish(issue_copy(stream, staged.view, piece.of(view), "download"));
    take(host_bytes(staged.buffer), piece.first_element * size_of(view.dtype));
  });
}

void copy_from_other_device(StreamState& stream, View destination, View source) {
  static_cast<void>(stream.device_stream("a copy from another device"));
  StreamState reader{DeviceContext::owner_of(*source.block), StreamState::Mode::Run};
  const std::vector<Piece> pieces = cut(std::array{&destination, &source});
  if (pieces.size() > 1) finish_writes(reader, source);
  write_staged(stream, pieces, destination, source,
               [&](auto bytes, const Piece& piece) { read(reader, bytes, piece.of(source)); });
}

DownloadState::DownloadState(StreamState& stream, const View& source)
    : layout{nullptr, 0, source.dtype, source.rank, source.shape},
      device_(stream.shared_device()),
      device_stream_(stream.device_stream("a download")) {
  device_->check_owns(source.block, "download: the source");
  View view = source;
  for (const Piece& piece : cut(std::array{&view})) {
    const Staged staged{*device_, piece.of(view)};
    issue_copy(stream, staged.view, piece.of(view), "download");
    pieces_.push_back(staged.buffer);
  }
  end_ = device_stream_.mark_end();
}

bool DownloadState::ready() const { return device_stream_.has_finished(end_); }

void DownloadState::wait() const { device_stream_.finish(end_); }

void DownloadState::read(std::span<std::byte> destination) const {
  check_host_size("download", layout, destination.size());
  wait();
  for (const Buffer& piece : pieces_) {
    std::memcpy(destination.data(), host_bytes(piece).data(), piece.size());
    destination = destination.subspan(piece.size());
  }
}

}  // namespace cubedock::detail

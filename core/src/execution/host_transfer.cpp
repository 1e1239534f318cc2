#include "execution/host_transfer.hpp"

#include "execution/copy.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>
#include <utility>
#include <vector>

namespace cubedock::detail {
namespace {

/// Small enough that the host fills one piece while the device takes the last.
constexpr std::uint64_t piece_size = 4 * mib;
/// One thread's memcpy is slower than the bus.
constexpr std::uint64_t max_threads = 4;
constexpr std::uint64_t least_pieces_per_thread = 2;

struct Piece {
  View view;
  std::uint64_t dense_offset;
};

/// Cuts a view into pieces that are each one stretch of the dense data.
std::vector<Piece> cut(View view) {
  collapse(std::array{&view});
  std::size_t axis = view.rank - 1;
  std::uint64_t slab = size_of(view.dtype);  // The bytes in one step along `axis`.
  for (; axis > 0 && slab * view.shape[axis] <= piece_size; --axis) slab *= view.shape[axis];
  const std::uint64_t step = piece_size / slab;

  std::vector<Piece> pieces;
  std::uint64_t dense_offset = 0;
  for_each_index(view.shape, axis, [&](const Extents& index) {
    View row = view;
    for (std::size_t outer = 0; outer < axis; ++outer) {
      row.narrow(outer, index[outer], index[outer] + 1);
    }
    for (std::uint64_t begin = 0; begin < view.shape[axis]; begin += step) {
      View part = row;
      part.narrow(axis, begin, std::min(begin + step, view.shape[axis]));
      pieces.push_back({part, dense_offset});
      dense_offset += part.dense_size();
    }
  });
  return pieces;
}

struct Staged {
  Buffer buffer;
  View view;
  std::span<std::byte> bytes;
};

Staged stage(DeviceContext& device, const View& piece) {
  Buffer buffer = device.allocate_staging(piece.dense_size());
  Block* block = Access::block(buffer);
  View view{.block = block, .dtype = piece.dtype, .rank = piece.rank, .shape = piece.shape};
  view.set_dense_strides();
  return {std::move(buffer),
          view,
          {block->page->memory.host_pointer + block->offset, block->requested}};
}

void for_each_piece(const View& view, const std::function<void(const Piece&)>& move) {
  if (view.element_count() == 0) return;
  const std::vector<Piece> pieces = cut(view);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < pieces.size(); index = next++) move(pieces[index]);
  };

  std::uint64_t threads = std::min(pieces.size() / least_pieces_per_thread, max_threads);
  if (threads > 1) threads = std::min<std::uint64_t>(threads, std::thread::hardware_concurrency());
  std::vector<std::future<void>> helpers;
  for (; threads > 1; --threads) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (auto& helper : helpers) helper.get();
}

void check_host_size(std::string_view operation, const View& view, std::size_t size) {
  if (size == view.dense_size()) return;
  reject("{}: a {} tensor of shape {} has {} bytes, but the host data has {}", operation,
         to_string(view.dtype), format_shape(view.extents()), view.dense_size(), size);
}

}  // namespace

void write_pieces(StreamState& stream, const View& destination, const PieceSource& produce) {
  Queue& queue = stream.queue("an upload");
  for_each_piece(destination, [&](const Piece& piece) {
    queue.poll_drops();
    Staged staged = stage(stream.device(), piece.view);
    produce(staged.bytes, piece.dense_offset);
    issue_copy(stream, piece.view, staged.view);
    queue.drop_later(std::move(staged.buffer));
  });
  // Uploads are what streams most often share. A fence made only when another stream first reads
  // this one would also cover the readers that were queued here in the meantime.
  if (stream.device().has_several_streams()) queue.mark_end();
}

void write(StreamState& stream, const View& destination, std::span<const std::byte> source) {
  check_writable(stream, destination, "upload: the destination");
  check_host_size("upload", destination, source.size());
  write_pieces(stream, destination, [&](std::span<std::byte> piece, std::uint64_t offset) {
    std::memcpy(piece.data(), &source[offset], piece.size());
  });
}

void read(StreamState& stream, std::span<std::byte> destination, const View& source) {
  Queue& queue = stream.queue("a download");
  stream.device().check_owns(source.block, "download: the source");
  check_host_size("download", source, destination.size());
  for_each_piece(source, [&](const Piece& piece) {
    const Staged staged = stage(stream.device(), piece.view);
    queue.wait(issue_copy(stream, staged.view, piece.view));
    std::memcpy(&destination[piece.dense_offset], staged.bytes.data(), staged.bytes.size());
  });
}

}  // namespace cubedock::detail

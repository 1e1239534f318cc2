#include "execution/tensors/peer_copy.hpp"

#include "execution/tensors/moves.hpp"
#include "execution/tensors/pieces.hpp"
#include "support/access.hpp"

#include <cubedock/interrupt.hpp>

#include <array>

namespace cubedock::detail {
namespace {

constexpr std::string_view operation = "a copy from another device";

bool connect(const Driver& driver, const Driver& peer) {
  if (driver.backend != peer.backend || !driver.peer_copies || !peer.peer_copies) return false;
  std::uint32_t connected = 0;
  driver.call("connect to another device", driver.peer_copies->connect, driver.device(),
              peer.device(), &connected);
  return connected != 0;
}

Owned<cubedock_fence> fence_after(const Driver& driver, const Command& command) {
  return driver.create("create a fence", driver.table.destroy_fence, driver.table.create_fence,
                       command.stream);
}

void wait_for(const Driver& driver, const Command& command, const Owned<cubedock_fence>& fence) {
  driver.call("wait for another device", driver.table.stream_wait, command.stream, fence.get());
}

/// A device's pools and order know only its own streams. So `reader`, on the source's device, reads
/// the source in the copy's place: from before the copy starts until after it has ended. No two of
/// the three commands are held at once, so copies in opposite directions cannot deadlock.
void copy_bytes(StreamState& stream, const View& destination, StreamState& reader,
                const View& source) {
  const Driver& driver = stream.driver();
  const Driver& peer = reader.driver();
  const std::array reading{BlockAccess{source.block, false}};
  const Owned<cubedock_fence> written = fence_after(peer, reader.begin({}, reading));
  // The fence tells only of failures that the plugin has not yet reported.
  if (auto& own = reader.device_stream(operation); own.has_failed()) own.synchronize();

  std::uint64_t position = 0;
  try {
    const Owned<cubedock_fence> copied = [&] {
      const Command command = stream.begin({"peer copy", describe(stream, source)},
                                           std::array{BlockAccess{destination.block, true}});
      wait_for(driver, command, written);
      driver.call("copy from another device", driver.peer_copies->copy, command.stream,
                  destination.address(), peer.device(), source.address(), source.dense_size());
      position = command.position;
      return fence_after(driver, command);
    }();
    wait_for(peer, reader.begin({}, reading), copied);
  } catch (const Error&) {
    // Nothing else would keep the source from reuse while the copy runs.
    const InterruptScope uninterrupted{nullptr};
    stream.device_stream(operation).wait(position);
    throw;
  }
}

/// The elements of `view`, densely in `buffer`.
View dense_in(const Buffer& buffer, const View& view) {
  View dense{Access::block(buffer), 0, view.dtype, view.rank, view.shape};
  dense.set_dense_strides();
  return dense;
}

}  // namespace

bool try_copy_from_peer(StreamState& stream, View destination, View source) {
  static_cast<void>(stream.device_stream(operation));
  const std::shared_ptr<DeviceContext> owner = DeviceContext::owner_of(*source.block);
  if (!connect(stream.driver(), owner->driver)) return false;
  StreamState reader{owner, StreamState::Mode::Run};
  const bool packs = !source.is_contiguous();
  const bool unpacks = !destination.is_contiguous() || destination.dtype != source.dtype;
  if (!packs && !unpacks) {
    copy_bytes(stream, destination, reader, source);
    return true;
  }

  const std::vector<Piece> pieces = cut(std::array{&destination, &source});
  const std::uint64_t largest = pieces.front().of(source).dense_size();
  Buffer outgoing, incoming;
  try {
    if (packs) outgoing = reader.allocate(largest);
    if (unpacks) incoming = stream.allocate(largest);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    return false;
  }
  for (const Piece& piece : pieces) {
    const View from = piece.of(source), to = piece.of(destination);
    const View sent = packs ? dense_in(outgoing, from) : from;
    const View received = unpacks ? dense_in(incoming, from) : to;
    if (packs) issue_copy(reader, sent, from);
    copy_bytes(stream, received, reader, sent);
    if (unpacks) issue_copy(stream, to, received);
  }
  return true;
}

}  // namespace cubedock::detail

#include "cuda_hip/context.hpp"

#include <bit>

namespace cubedock::gpu {

bool Context::enable_access_to(const Context& peer) const {
  if (!driver.can_reach(ordinal_, peer.ordinal_)) return false;
  const Scope scope{*this};
  // It may still be refused: some buses limit the number of peers.
  const Result result = driver.enable_peer_access.unchecked(peer.handle_, 0);
  return result == Result{} || result == Driver::already_enabled;
}

// Unlike a plain copy, this call also takes memory that its owner has not opened to peers.
void Context::copy_from(const Context& peer, std::byte* destination, const std::byte* source,
                        std::uint64_t size, StreamHandle stream) const {
  const Scope scope{*this};
  driver.copy_from_peer(std::bit_cast<DevicePointer>(destination), handle_,
                        std::bit_cast<DevicePointer>(source), peer.handle_, size, stream);
}

}  // namespace cubedock::gpu

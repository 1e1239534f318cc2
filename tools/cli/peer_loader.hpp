#pragma once

#include "peers/peer.hpp"

#include <cubedock/runtime.hpp>

#include <memory>
#include <string_view>

namespace cubedock::tool {

[[nodiscard]] PeerDevice describe_for_peer(const Runtime& runtime, const Device& device);

/// Loads an adapter from lib/cubedock-peers beside the tool. It stays mapped.
[[nodiscard]] std::unique_ptr<MatmulPeer> load_matmul_peer(std::string_view name,
                                                           const PeerDevice& device);

[[nodiscard]] std::unique_ptr<AllocatorPeer> load_allocator_peer(std::string_view name,
                                                                 const PeerDevice& device);

}  // namespace cubedock::tool

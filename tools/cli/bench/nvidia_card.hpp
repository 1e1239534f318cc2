#pragma once

#include "peers/peer.hpp"

#include <memory>
#include <optional>

namespace cubedock::tool {

/// Holds an idle CUDA context on an NVIDIA card, which under Vulkan alone may stay at its idle
/// clock, and reads that clock. On any other device, or without NVIDIA's libraries, it does
/// nothing.
class NvidiaCard {
 public:
  explicit NvidiaCard(const PeerDevice& device);

  [[nodiscard]] std::optional<unsigned> clock_megahertz() const;

 private:
  std::shared_ptr<void> context_;
  std::shared_ptr<void> monitor_;
  int (*read_clock_)(void*, int, unsigned*) = nullptr;
};

}  // namespace cubedock::tool

// The memory of PyTorch's CUDA graphs. A graph replays the addresses that it was captured with, on
// any stream, so they stay its own until PyTorch releases its pool.
#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/device.hpp>
#include <cubedock/stream.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

namespace cubedock::python {

/// As PyTorch passes it.
struct PoolId {
  unsigned long long first, second;

  auto operator<=>(const PoolId&) const = default;
};

/// What one graph has allocated, or several that the program replays in the order of their capture.
class GraphPool {
 public:
  explicit GraphPool(const Device& device)
      : device_(device), idle_stream_(device.create_stream()) {}

  /// Memory that no work outside the pool's graphs still uses.
  [[nodiscard]] Buffer take(std::uint64_t size, void* stream);
  /// What `stream` alone has used, it may take again. A null one stands for several.
  void give_back(Buffer buffer, void* stream);
  /// Waits for all work on the device, whoever has queued it, and drops what was given back.
  void clear();

  int graphs = 0;

 private:
  Device device_;
  Stream idle_stream_;
  std::multimap<std::pair<void*, std::uint64_t>, Buffer> free_;
};

/// The pools of all graphs, and the captures that are under way. One thread at a time may call it.
class GraphPools {
 public:
  void begin_capture(const Device& device, PoolId id);
  void end_capture(PoolId id);
  void release(PoolId id);

  [[nodiscard]] bool has_captures() const { return !captures_.empty(); }
  /// Null unless the stream is being captured.
  [[nodiscard]] std::shared_ptr<GraphPool> pool_of(void* stream) const;
  /// Frees the memory of graphs that are gone, unless there is a capture.
  void trim();

 private:
  std::map<PoolId, std::shared_ptr<GraphPool>> pools_;
  std::vector<std::pair<std::thread::id, PoolId>> captures_;
};

}  // namespace cubedock::python

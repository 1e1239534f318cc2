// Someone else's stream, which its owner may be capturing into a graph.
#pragma once

#include "cuda_hip/stream.hpp"

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

namespace cubedock::gpu {

/// Counters for other code's graphs, which may be replayed on any stream and beside each other.
class GraphCounters {
 public:
  explicit GraphCounters(Device& device) : device_(device) {}

  /// They are the graph's until it, its executables and their replays are gone. Any thread may ask.
  [[nodiscard]] std::uint32_t* lend_to(CUgraph graph);

 private:
  /// A loan is a copy of the pointer, since the driver may not be called as it ends one.
  using Flag = std::shared_ptr<std::atomic<bool>>;

  struct Counters {
    explicit Counters(Device& device);

    DeviceMemory memory;
    Flag is_lent = std::make_shared<std::atomic<bool>>(false);
  };

  Device& device_;
  std::mutex mutex_;
  std::list<Counters> all_;
};

class ForeignStream final : public Stream {
 public:
  ForeignStream(Device& device, StreamHandle handle, GraphCounters& graph_counters)
      : Stream(device, handle), graph_counters_(graph_counters) {}

  [[nodiscard]] std::uint32_t* counters() override;

 private:
  GraphCounters& graph_counters_;
  cuuint64_t last_capture_ = 0;
  std::uint32_t* last_captures_counters_ = nullptr;
};

}  // namespace cubedock::gpu

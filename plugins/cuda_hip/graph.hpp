// Recorded commands, ready to replay.
#pragma once

#include "cuda_hip/events.hpp"
#include "cuda_hip/memory.hpp"

#include <memory>

namespace cubedock::gpu {

[[nodiscard]] Owned<ExecutableHandle> instantiate(const Owned<GraphHandle>& recording);

class Graph final : public sdk::Graph {
 public:
  /// `counters` are those that the recorded kernels use, if any.
  Graph(const Owned<GraphHandle>& recording, std::shared_ptr<DeviceMemory> counters);
  ~Graph() override;

  void replay(StreamHandle stream);

 private:
  std::shared_ptr<DeviceMemory> counters_;
  Fence last_replay_;
  Owned<ExecutableHandle> executable_;
};

}  // namespace cubedock::gpu

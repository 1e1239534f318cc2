#include "cuda_hip/graph.hpp"

#include <utility>

namespace cubedock::gpu {

Owned<ExecutableHandle> instantiate(const Owned<GraphHandle>& recording) {
  const Driver& driver = recording.context().driver;
  return {recording.context(), driver.destroy_executable, driver.instantiate, recording.get(),
          0ULL};
}

Graph::Graph(const Owned<GraphHandle>& recording, std::shared_ptr<DeviceMemory> counters)
    : counters_(std::move(counters)),
      last_replay_(recording.context()),
      executable_(instantiate(recording)) {}

Graph::~Graph() {
  if (!counters_) return;
  // The driver keeps a graph until its replays end, but knows nothing of the memory that they use.
  const Context::Scope scope{executable_.context()};
  const OutsideCapture outside{executable_.context().driver};
  static_cast<void>(
      executable_.context().driver.wait_for_event.unchecked(last_replay_.event().get()));
}

void Graph::replay(StreamHandle stream) {
  const Context::Scope scope{executable_.context()};
  executable_.context().driver.launch_graph(executable_.get(), stream);
  if (counters_) last_replay_.record(stream);
}

}  // namespace cubedock::gpu

// A stream that captures its commands into a graph.
#pragma once

#include "cuda_hip/graph.hpp"
#include "cuda_hip/stream.hpp"

#include <memory>

namespace cubedock::gpu {

/// Its capture is of the relaxed kind, which lets every thread allocate and load code meanwhile.
/// What others queue on its native handle is captured too.
class Recorder final : public Stream {
 public:
  explicit Recorder(Device& device);
  ~Recorder() override;

  [[nodiscard]] Owned<GraphHandle> end_capture();
  [[nodiscard]] std::unique_ptr<sdk::Graph> finish_recording() override;
  void launch_unproven(FunctionHandle function, const Grid& grid, void** arguments) override;
  void clear(std::byte* memory, std::uint64_t size) override;

 private:
  bool capturing_ = true;
};

}  // namespace cubedock::gpu

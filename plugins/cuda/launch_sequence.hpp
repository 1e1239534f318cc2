// Kernels that are launched together again and again.
#pragma once

#include "cuda_hip/recorder.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace cubedock::gpu {

/// Once a stream has run them a few times, they become a graph. Giving that new arguments and
/// launching it costs the host little more than one launch does.
class LaunchSequence {
 public:
  struct Step {
    FunctionHandle function = nullptr;
    Launch shape;
    void* argument = nullptr;  ///< Points to the kernel's only one.
  };

  /// No function comes twice, and only the arguments differ from call to call. Several streams
  /// may call at once.
  void run(Stream& stream, std::span<Step> steps);

 private:
  class Recording {
   public:
    Recording(Recorder& recorder, std::span<const Step> steps);
    void replay(const Stream& stream, std::span<Step> steps);

   private:
    struct Node {
      CUgraphNode handle = nullptr;
      CUDA_KERNEL_NODE_PARAMS parameters{};
    };

    Owned<GraphHandle> graph_;
    Owned<ExecutableHandle> executable_;
    std::vector<Node> nodes_;  ///< In the order of the steps.
  };

  struct History {
    unsigned runs = 0;
    std::unique_ptr<Recording> recording;
  };

  /// Null where the steps are to be launched one by one.
  [[nodiscard]] Recording* recording_for(const Stream& stream, std::span<Step> steps);

  std::mutex mutex_;
  /// Replays of one graph wait for each other, so streams do not share one.
  std::map<const Stream*, History> histories_;
};

}  // namespace cubedock::gpu

#pragma once

#include "cpu/stream.hpp"

#include <memory>
#include <vector>

namespace cubedock::cpu {

class Graph final : public sdk::Graph {
 public:
  explicit Graph(std::vector<Command> commands);

  /// Runs the whole graph, and may outlive it.
  [[nodiscard]] Command replay_command() const;

 private:
  std::shared_ptr<const std::vector<Command>> commands_;
};

class Recorder final : public CommandSink {
 public:
  void submit(Command command) override;
  std::unique_ptr<sdk::Graph> finish_recording() override;

  std::unique_ptr<sdk::Fence> create_fence() override { not_implemented("fences in a graph"); }
  void wait(sdk::Fence& /*fence*/) override { not_implemented("waits in a graph"); }

 private:
  std::vector<Command> commands_;
};

}  // namespace cubedock::cpu

// A graph is a secondary command buffer, which a stream executes inside one of its batches.
#pragma once

#include "commands.hpp"

#include <memory>
#include <utility>

namespace cubedock::vulkan {

class Graph final : public sdk::Graph {
 public:
  explicit Graph(std::shared_ptr<const Commands> commands) : commands_(std::move(commands)) {}

  [[nodiscard]] const std::shared_ptr<const Commands>& commands() const { return commands_; }

 private:
  std::shared_ptr<const Commands> commands_;
};

class Recorder final : public CommandSink {
 public:
  Recorder(Context& context, Pipelines& pipelines);

  std::unique_ptr<sdk::Graph> finish_recording() override;
  std::unique_ptr<sdk::Fence> create_fence() override { not_implemented("fences in a graph"); }
  void wait(sdk::Fence& /*fence*/) override { not_implemented("waits in a graph"); }

 private:
  Opening open() override { return {{}, *commands_}; }

  std::shared_ptr<Commands> commands_;
};

}  // namespace cubedock::vulkan

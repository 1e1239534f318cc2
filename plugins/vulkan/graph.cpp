#include "graph.hpp"

namespace cubedock::vulkan {

Recorder::Recorder(Context& context, Pipelines& pipelines)
    : CommandSink(context, pipelines),
      commands_(std::make_shared<Commands>(context, VK_COMMAND_BUFFER_LEVEL_SECONDARY)) {
  commands_->begin();
}

std::unique_ptr<sdk::Graph> Recorder::finish_recording() {
  open().commands.end();
  return std::make_unique<Graph>(commands_);
}

}  // namespace cubedock::vulkan

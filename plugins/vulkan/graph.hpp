// A graph is a list of commands that a stream takes as if they had been issued one by one.
#pragma once

#include "commands/command_sink.hpp"

#include <memory>
#include <utility>

namespace cubedock::vulkan {

class Graph final : public sdk::Graph {
 public:
  explicit Graph(Recording lists) : lists_(std::make_shared<const Recording>(std::move(lists))) {}

  /// At least one.
  [[nodiscard]] const std::shared_ptr<const Recording>& lists() const { return lists_; }

 private:
  std::shared_ptr<const Recording> lists_;
};

class Recorder final : public CommandSink {
 public:
  Recorder(Context& context, Pipelines& pipelines) : CommandSink(context, pipelines) {}

  std::unique_ptr<sdk::Graph> finish_recording() override {
    return std::make_unique<Graph>(std::move(lists_));
  }
  std::unique_ptr<sdk::Fence> create_fence() override { not_implemented("fences in a graph"); }
  void wait(sdk::Fence& /*fence*/) override { not_implemented("waits in a graph"); }

 private:
  Opening open(double seconds) override {
    if (!lists_.back().takes(seconds)) lists_.emplace_back();
    return {{}, lists_.back()};
  }

  Recording lists_ = Recording(1);
};

}  // namespace cubedock::vulkan

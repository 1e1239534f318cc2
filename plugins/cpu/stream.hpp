#pragma once

#include "cpu/command_queue.hpp"

#include <cubedock/sdk/backend.hpp>

#include <memory>
#include <thread>

namespace cubedock::cpu {

/// What streams and recorders have in common: they turn calls into commands.
class CommandSink : public sdk::Stream {
 public:
  virtual void submit(Command command) = 0;

  void copy(sdk::Address destination, sdk::Address source, std::uint64_t size) final;
  void transform(const sdk::Transform& transform) final;
};

/// Runs its commands in order on a thread of its own. `submit` blocks while the queue is full.
class Stream final : public CommandSink {
 public:
  explicit Stream(Arena& arena);
  ~Stream() override;

  void submit(Command command) override;
  std::unique_ptr<sdk::Fence> create_fence() override;
  void wait(sdk::Fence& fence) override;
  std::unique_ptr<sdk::Timestamp> create_timestamp() override;
  void replay(sdk::Graph& graph) override;

 private:
  Workers workers_;
  std::shared_ptr<CommandQueue> queue_;
  std::thread thread_;
};

}  // namespace cubedock::cpu

#pragma once

#include "commands/scheduler.hpp"

#include <memory>

namespace cubedock::vulkan {

class Stream final : public CommandSink {
 public:
  Stream(Context& context, Pipelines& pipelines, Scheduler& scheduler)
      : CommandSink(context, pipelines), scheduler_(scheduler) {}

  std::unique_ptr<sdk::Fence> create_fence() override;
  void wait(sdk::Fence& fence) override;
  std::unique_ptr<sdk::Timestamp> create_timestamp() override;
  void replay(sdk::Graph& graph) override;

 private:
  Opening open(double seconds) override { return scheduler_.open(cursor_, seconds); }

  Scheduler& scheduler_;
  Scheduler::Cursor cursor_;
  std::shared_ptr<VkQueryPool_T> queries_;
  std::uint32_t queries_used_ = 0;
};

}  // namespace cubedock::vulkan

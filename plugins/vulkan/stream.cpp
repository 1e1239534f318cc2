#include "stream.hpp"

#include "graph.hpp"

#include <utility>

namespace cubedock::vulkan {
namespace {

constexpr std::uint32_t queries_per_pool = 256;

class Fence final : public sdk::Fence {
 public:
  Fence(Scheduler& scheduler, Position position)
      : scheduler_(scheduler), position_(std::move(position)) {}

  [[nodiscard]] const Position& position() const { return position_; }

  bool reached() override {
    const bool is_reached = position_.timeline->reaches(position_.number);
    if (is_reached) scheduler_.retire(position_.number);
    return is_reached;
  }

  void wait() override {
    position_.wait();
    scheduler_.retire(position_.number);
  }

 private:
  Scheduler& scheduler_;
  Position position_;
};

}  // namespace

std::unique_ptr<sdk::Fence> Stream::create_fence() {
  scheduler_.flush(cursor_);
  return std::make_unique<Fence>(scheduler_, scheduler_.position_of(cursor_));
}

void Stream::wait(sdk::Fence& fence) {
  scheduler_.wait(cursor_, static_cast<Fence&>(fence).position());
}

std::unique_ptr<sdk::Timestamp> Stream::create_timestamp() {
  if (!queries_ || queries_used_ == queries_per_pool) {
    std::shared_ptr pool = context_.create(vkCreateQueryPool, vkDestroyQueryPool,
                                           {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                            .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                            .queryCount = queries_per_pool},
                                           "create a timestamp");
    vkResetQueryPool(context_.device(), pool.get(), 0, queries_per_pool);
    queries_ = std::move(pool);
    queries_used_ = 0;
  }
  add(ClockReading{queries_, queries_used_}, {}, 0);
  return std::make_unique<Timestamp>(scheduler_.position_of(cursor_), queries_, queries_used_++);
}

void Stream::replay(sdk::Graph& graph) {
  scheduler_.replay(cursor_, static_cast<Graph&>(graph).lists());
}

}  // namespace cubedock::vulkan

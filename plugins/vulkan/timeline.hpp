// Positions in a stream, as the host sees them.
#pragma once

#include "context.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace cubedock::vulkan {

/// A semaphore that counts a stream's finished batches. Thread-safe.
class Timeline {
 public:
  explicit Timeline(Context& context);

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] VkSemaphore semaphore() const { return semaphore_.get(); }

  /// Whether the batch has finished, or does so in time. Throws if it never will.
  [[nodiscard]] bool reaches(std::uint64_t batch, std::uint64_t nanoseconds = 0) const;
  void wait(std::uint64_t batch) const;

 private:
  Context& context_;
  Owned<VkSemaphore> semaphore_;
};

struct Position {
  std::shared_ptr<const Timeline> timeline;
  std::uint64_t batch;
};

/// Its batch has been submitted, so a queue that waits for it never waits for a later entry.
class Fence final : public sdk::Fence {
 public:
  explicit Fence(Position position) : position_(std::move(position)) {}

  [[nodiscard]] const Position& position() const { return position_; }
  bool reached() override { return position_.timeline->reaches(position_.batch); }
  void wait() override { position_.timeline->wait(position_.batch); }

 private:
  Position position_;
};

class Timestamp final : public sdk::Timestamp {
 public:
  Timestamp(Position position, std::shared_ptr<VkQueryPool_T> pool, std::uint32_t query)
      : position_(std::move(position)), pool_(std::move(pool)), query_(query) {}

  double seconds_since(sdk::Timestamp& start) override;

 private:
  [[nodiscard]] std::uint64_t ticks() const;

  Position position_;
  std::shared_ptr<VkQueryPool_T> pool_;
  std::uint32_t query_;
};

}  // namespace cubedock::vulkan

// Positions in a queue, as the host sees them.
#pragma once

#include "driver/context.hpp"

#include <cubedock/sdk/backend.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace cubedock::vulkan {

/// A semaphore that counts a queue's finished submissions. Thread-safe.
class Timeline {
 public:
  explicit Timeline(Context& context);

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] VkSemaphore semaphore() const { return semaphore_.get(); }
  [[nodiscard]] std::uint64_t submitted() const { return submitted_; }
  void count_submission() { ++submitted_; }

  /// Whether that submission has finished, or does so in time. Throws if it never will.
  [[nodiscard]] bool reaches(std::uint64_t number, std::uint64_t nanoseconds = 0) const;
  void wait(std::uint64_t number) const;

 private:
  Context& context_;
  Owned<VkSemaphore> semaphore_;
  std::atomic<std::uint64_t> submitted_ = 0;
};

struct Position {
  void wait() const { timeline->wait(number); }

  std::shared_ptr<const Timeline> timeline;
  std::uint64_t number;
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

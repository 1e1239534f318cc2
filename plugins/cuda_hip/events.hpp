// Fences and timestamps, which are both the driver's events.
#pragma once

#include "cuda_hip/owned.hpp"

#include <cubedock/sdk/backend.hpp>

namespace cubedock::gpu {

class Fence final : public sdk::Fence {
 public:
  explicit Fence(const Context& context, unsigned flags = Driver::fence_flags);

  /// Moves the fence to the stream's present end.
  void record(StreamHandle stream);
  [[nodiscard]] bool reached() override;
  void wait() override;

  [[nodiscard]] const Owned<EventHandle>& event() const { return event_; }

 private:
  Owned<EventHandle> event_;
};

class Timestamp final : public sdk::Timestamp {
 public:
  Timestamp(const Context& context, StreamHandle stream);

  [[nodiscard]] double seconds_since(sdk::Timestamp& other) override;

 private:
  Fence fence_;
};

}  // namespace cubedock::gpu

#pragma once

#include "cuda_hip/device.hpp"
#include "cuda_hip/memory.hpp"

#include <cubedock/sdk/backend.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

namespace cubedock::gpu {

class Stream : public sdk::Stream {
 public:
  static constexpr std::uint64_t counter_count = 16384;
  static constexpr std::uint64_t counters_size = counter_count * sizeof(std::uint32_t);

  explicit Stream(Device& device);
  /// Over someone else's, which it never destroys.
  Stream(Device& device, StreamHandle foreign) : device_(device), handle_(foreign) {}

  void copy(sdk::Address destination, sdk::Address source, std::uint64_t size) override;
  void copy_from_peer(sdk::Address destination, sdk::Device& peer, sdk::Address source,
                      std::uint64_t size) override;
  void transform(const sdk::Transform& transform) override;
  [[nodiscard]] std::unique_ptr<sdk::Fence> create_fence() override;
  void wait(sdk::Fence& fence) override;
  [[nodiscard]] std::unique_ptr<sdk::Timestamp> create_timestamp() override;
  void replay(sdk::Graph& graph) override;
  [[nodiscard]] void* native_handle() override { return handle_; }

  /// Queues `function(arguments...)`. Each argument has exactly its parameter's size.
  template <class... Arguments>
  void launch(FunctionHandle function, const Launch& shape, const Arguments&... arguments) {
    std::array<void*, sizeof...(Arguments)> pointers{const_cast<Arguments*>(&arguments)...};
    launch_with(function, shape, pointers.data());
  }
  void launch_with(FunctionHandle function, const Launch& shape, void** arguments);

  /// For a launch that the driver may refuse, which leaves the stream usable.
  virtual void launch_unproven(FunctionHandle function, const Grid& grid, void** arguments) {
    device_.context().launch(function, grid, handle_, arguments);
  }

  /// `counter_count` zeros in device memory that only this stream's kernels use, so that the cubes
  /// of one launch can count their arrivals. A kernel leaves them zero.
  [[nodiscard]] virtual std::uint32_t* counters();

  /// Zeroes memory before any later command runs. It is never part of a recording.
  virtual void clear(std::byte* memory, std::uint64_t size);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] StreamHandle handle() const { return handle_; }

 protected:
  std::shared_ptr<DeviceMemory> counters_;

 private:
  Device& device_;
  std::optional<Owned<StreamHandle>> owned_;
  StreamHandle handle_;
};

}  // namespace cubedock::gpu

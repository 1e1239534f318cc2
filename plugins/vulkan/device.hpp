#pragma once

#include "commands/pipelines.hpp"
#include "commands/scheduler.hpp"
#include "driver/context.hpp"
#include "memory.hpp"

#include <cubedock/sdk/backend.hpp>

#include <atomic>
#include <deque>

namespace cubedock::vulkan {

class Device final : public sdk::Device {
 public:
  explicit Device(const Adapter& adapter);

  std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind kind, std::uint64_t size) override;
  std::unique_ptr<sdk::Stream> create_stream() override;

  [[nodiscard]] sdk::Extensions extensions() const override;
  std::unique_ptr<sdk::Memory> reserve(std::uint64_t size) override;
  std::unique_ptr<sdk::Stream> create_recorder() override;
  sdk::MatmulKernels create_matmul_kernels() override;
  std::shared_ptr<sdk::ModuleLoader> create_module_loader() override;
  std::unique_ptr<sdk::Memory> wrap_memory(std::uint64_t address, std::uint64_t object,
                                           std::uint64_t size) override;

 private:
  Context context_;
  Heap heap_{context_};
  Pipelines pipelines_{context_};
  std::deque<Scheduler> schedulers_;  ///< Streams share them in turn.
  std::atomic<std::size_t> stream_count_ = 0;
};

}  // namespace cubedock::vulkan

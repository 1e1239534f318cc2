#pragma once

#include "cpu/arena.hpp"
#include "cpu/memory.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstddef>
#include <memory>

namespace cubedock::cpu {

/// The processor, as a device that runs on `threads` threads.
DeviceInfo describe_processor(std::size_t threads);

class Device final : public sdk::Device {
 public:
  explicit Device(const DeviceInfo& info);

  std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind kind, std::uint64_t size) override;
  std::unique_ptr<sdk::Stream> create_stream() override;

  [[nodiscard]] sdk::Extensions extensions() const override;
  std::unique_ptr<sdk::Memory> reserve(std::uint64_t size) override;
  std::unique_ptr<sdk::Stream> create_recorder() override;
  sdk::MatmulKernels create_matmul_kernels() override;

 private:
  MemoryBudget budget_;
  Arena arena_;
};

}  // namespace cubedock::cpu

#pragma once

#include "cpu/arena.hpp"
#include "cpu/matmul/plan.hpp"
#include "cpu/memory.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstdint>
#include <memory>

namespace cubedock::cpu {

Processor inspect_processor(std::uint64_t threads, std::uint64_t max_vector_bits);
DeviceInfo describe(const Processor& processor);

class Device final : public sdk::Device {
 public:
  Device(const Processor& processor, std::uint64_t memory_size);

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
  Processor processor_;
  MemoryBudget budget_;
  Arena arena_;
};

}  // namespace cubedock::cpu

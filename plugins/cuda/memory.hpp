// Virtual memory. Ordinary allocations are in cuda_hip/memory.hpp.
#pragma once

#include "cuda_hip/memory.hpp"

#include <cstdint>
#include <vector>

namespace cubedock::gpu {

/// Zero where the device has no virtual memory.
[[nodiscard]] std::uint64_t granule_size(const Context& context);

/// Each granule has a physical allocation of its own, since the driver unmaps only whole ones.
///
/// Other code is to find the memory as usable as that of `cudaMalloc`, and cannot ask for that
/// afterwards. So it is open to peers, to network cards and to other processes from the start.
class AddressRange final : public Memory {
 public:
  AddressRange(const Context& context, std::uint64_t size);
  ~AddressRange() override;

  void commit(std::uint64_t offset, std::uint64_t size) override;
  void decommit(std::uint64_t offset, std::uint64_t size) override;

 private:
  void map_granule(std::uint64_t offset);
  void grant_access(std::uint64_t offset, std::uint64_t size) const;
  /// Unmaps what is mapped of a span, and gives the first failure.
  Result unmap(std::uint64_t offset, std::uint64_t size) noexcept;

  CUmemAllocationProp properties_;
  std::vector<CUmemAccessDesc> access_;  ///< The owner's, then that of each peer.
  std::uint64_t size_;
  std::uint64_t granule_size_;
  std::vector<bool> mapped_;
  DevicePointer start_ = 0;
};

}  // namespace cubedock::gpu

// CUDA's stream-ordered allocator, with a pool that never gives memory back.
#include "peers/cuda_driver.hpp"
#include "peers/peer.hpp"

#include <algorithm>
#include <limits>

namespace cubedock::tool {
namespace {

class CudaAsync final : public AllocatorPeer {
 public:
  explicit CudaAsync(const PeerDevice& device) : context_(device) {
    check(cuDeviceGetDefaultMemPool(&pool_, context_.device()), "cuDeviceGetDefaultMemPool");
    cuuint64_t threshold = std::numeric_limits<cuuint64_t>::max();
    check(cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold),
          "cuMemPoolSetAttribute");
  }

  [[nodiscard]] std::string description() const override { return "cudaMallocAsync"; }

  double time_pass(std::span<const TraceEvent> events) override {
    std::vector<CUdeviceptr> addresses(events.size() / 2);
    const double seconds = seconds_to_run([&] {
      for (const auto& [size, allocation, release] : events) {
        if (size == 0) continue;
        if (release) {
          check(cuMemFreeAsync(addresses[allocation], stream_.get()), "cuMemFreeAsync");
        } else {
          check(cuMemAllocAsync(&addresses[allocation], size, stream_.get()), "cuMemAllocAsync");
        }
      }
    });
    check(cuStreamSynchronize(stream_.get()), "cuStreamSynchronize");
    return seconds;
  }

  [[nodiscard]] std::uint64_t peak_reserved_bytes() const override {
    cuuint64_t bytes = 0;
    check(cuMemPoolGetAttribute(pool_, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &bytes),
          "cuMemPoolGetAttribute");
    return bytes;
  }

 private:
  CudaContext context_;
  CudaStream stream_ = create<CudaStream>("cuStreamCreate", cuStreamCreate, CU_STREAM_NON_BLOCKING);
  CUmemoryPool pool_ = nullptr;
};

}  // namespace
}  // namespace cubedock::tool

cubedock::tool::AllocatorPeer* cubedock_create_allocator_peer(
    const cubedock::tool::PeerDevice& device) {
  return new cubedock::tool::CudaAsync(device);
}

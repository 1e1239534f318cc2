#include "far_memory.hpp"

namespace cubedock::conform {

FarMemory::FarMemory(const Subject& subject) : subject_(subject) {
  constexpr std::uint64_t size = far + 128 * mebibyte;
  const cubedock_device_info& info = subject.info;
  cubedock_memory* made = nullptr;
  if (info.memory_size >= 2 * size && info.max_allocation_size - 1 >= size - 1) {
    void* pointer = nullptr;
    const Outcome outcome =
        subject.plugin.allocate.attempt(subject.device, on_device, size, &made, &pointer);
    if (outcome.status != CUBEDOCK_OUT_OF_MEMORY) {
      outcome.expect(CUBEDOCK_OK);
      memory_ = {subject, made, size};
      return;
    }
  }
  const VirtualMemorySlots& ranges = subject.virtual_memory;
  if (!ranges.present() || ranges.max_range_size(subject.device) < size) {
    throw Skip{"the device has no room for an allocation or a range of over 4 GiB"};
  }
  granule_ = ranges.granule_size(subject.device);
  ranges.reserve(subject.device, (size + granule_ - 1) / granule_ * granule_, &made);
  memory_ = {subject, made, size};
}

void FarMemory::scatter(const Stream& stream, const Spread& to, cubedock_address from) {
  for (std::uint64_t piece = 0; piece < to.count; ++piece) {
    const std::uint64_t offset = to.offset + piece * to.pitch;
    back(offset, to.size);
    // An offset that wraps then gives wrong values, which say more than a crash.
    back(offset % far, to.size);
    stream.copy(at(offset), {from.memory, from.offset + piece * to.size}, to.size);
  }
}

void FarMemory::gather(const Stream& stream, cubedock_address to, const Spread& from) const {
  for (std::uint64_t piece = 0; piece < from.count; ++piece) {
    stream.copy({to.memory, to.offset + piece * from.size}, at(from.offset + piece * from.pitch),
                from.size);
  }
}

void FarMemory::back(std::uint64_t offset, std::uint64_t size) {
  if (granule_ == 0) return;
  for (std::uint64_t start = offset - offset % granule_; start < offset + size; start += granule_) {
    if (!committed_.insert(start).second) continue;
    subject_.virtual_memory.commit(memory_.handle, start, granule_);
  }
}

}  // namespace cubedock::conform

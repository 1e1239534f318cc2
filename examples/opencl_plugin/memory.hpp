// The core asks for few and large allocations, and divides them itself.
//
// Device memory is OpenCL's shared virtual memory, and not a buffer. A kernel can get a part of a
// buffer only as a sub-buffer, and OpenCL lets no stream use one while another uses the whole.
#pragma once

#include "opencl.hpp"

namespace opencl {

class Memory : public sdk::Memory {
 public:
  /// For commands. The host itself cannot read device memory there.
  [[nodiscard]] char* start() const { return start_; }

 protected:
  char* start_ = nullptr;
};

[[nodiscard]] std::unique_ptr<Memory> allocate_memory(const Context& context, sdk::MemoryKind kind,
                                                      std::uint64_t size);

/// Null for a buffer of no bytes, which has no memory.
inline void* pointer_to(sdk::Address address) {
  if (address.memory == nullptr) return nullptr;
  return static_cast<Memory*>(address.memory)->start() + address.offset;
}

}  // namespace opencl

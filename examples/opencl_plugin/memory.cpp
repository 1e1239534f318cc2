#include "memory.hpp"

namespace opencl {
namespace {

class DeviceMemory final : public Memory {
 public:
  DeviceMemory(const Context& context, std::uint64_t size) : context_(context) {
    const cl_uint alignment = context.info<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
    start_ =
        static_cast<char*>(clSVMAlloc(context.handle.get(), CL_MEM_READ_WRITE, size, alignment));
    if (start_ == nullptr) throw Error(ErrorCode::OutOfMemory, "clSVMAlloc found no room");
  }
  /// The core frees memory only once the work on it has finished.
  ~DeviceMemory() override { clSVMFree(context_.handle.get(), start_); }

 private:
  const Context& context_;
};

/// A buffer that stays mapped. That is how OpenCL gives pinned memory, which no kernel can reach.
class HostMemory final : public Memory {
 public:
  HostMemory(const Context& context, std::uint64_t size)
      : queue_(context.own_queue.get()),
        buffer_(OPENCL_CREATE(clCreateBuffer, context.handle.get(),
                              CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, nullptr)) {
    cl_int status = CL_SUCCESS;
    start_ = static_cast<char*>(clEnqueueMapBuffer(queue_, buffer_.get(), CL_TRUE,
                                                   CL_MAP_WRITE_INVALIDATE_REGION, 0, size, 0,
                                                   nullptr, nullptr, &status));
    check(status, "clEnqueueMapBuffer");
  }
  ~HostMemory() override {
    clEnqueueUnmapMemObject(queue_, buffer_.get(), start_, 0, nullptr, nullptr);
    clFinish(queue_);
  }

  void* host_pointer() override { return start_; }

 private:
  cl_command_queue queue_;
  Owned<cl_mem> buffer_;
};

}  // namespace

std::unique_ptr<Memory> allocate_memory(const Context& context, sdk::MemoryKind kind,
                                        std::uint64_t size) {
  if (const auto limit = context.info<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE); size > limit) {
    throw Error(ErrorCode::OutOfMemory,
                "an allocation has at most " + std::to_string(limit) + " bytes");
  }
  if (kind == sdk::MemoryKind::Host) return std::make_unique<HostMemory>(context, size);
  return std::make_unique<DeviceMemory>(context, size);
}

}  // namespace opencl

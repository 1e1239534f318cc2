// A stream is a command queue. The core makes one call at a time on it, so it needs no lock.
#pragma once

#include "opencl.hpp"

namespace opencl {

class Stream final : public sdk::Stream {
 public:
  explicit Stream(const Context& context) : queue_(context.create_queue()) {}

  void copy(sdk::Address to, sdk::Address from, std::uint64_t size) override;
  [[nodiscard]] std::unique_ptr<sdk::Fence> create_fence() override;
  void wait(sdk::Fence& fence) override;
  [[nodiscard]] std::unique_ptr<sdk::Timestamp> create_timestamp() override;

  [[nodiscard]] cl_command_queue queue() const { return queue_.get(); }
  /// Follows each command: OpenCL may hold one back until then, and the core makes no further call.
  void flush() const { OPENCL_CALL(clFlush, queue()); }

 private:
  /// It completes once all earlier commands have.
  [[nodiscard]] Owned<cl_event> mark() const;

  Owned<cl_command_queue> queue_;
};

}  // namespace opencl

// OpenCL's calls, with exceptions for their errors and owners for their objects.
#pragma once

#define CL_TARGET_OPENCL_VERSION 200

#include <cubedock/plugin.hpp>

#include <CL/cl.h>

#include <array>
#include <memory>
#include <string>
#include <type_traits>

namespace opencl {

using namespace cubedock;

/// The core acts on the code: after `OutOfMemory`, it releases what it can and calls again.
inline ErrorCode code_of(cl_int status) {
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_OUT_OF_RESOURCES: return ErrorCode::OutOfMemory;
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_COMPILER_NOT_AVAILABLE: return ErrorCode::Unavailable;
    default: return ErrorCode::Internal;
  }
}

inline void check(cl_int status, const char* call) {
  if (status == CL_SUCCESS) return;
  throw Error(code_of(status), std::string{call} + " failed with error " + std::to_string(status));
}

struct Release {
  void operator()(cl_context object) const { clReleaseContext(object); }
  void operator()(cl_command_queue object) const { clReleaseCommandQueue(object); }
  void operator()(cl_event object) const { clReleaseEvent(object); }
  void operator()(cl_mem object) const { clReleaseMemObject(object); }
  void operator()(cl_program object) const { clReleaseProgram(object); }
  void operator()(cl_kernel object) const { clReleaseKernel(object); }
};

/// OpenCL keeps a released object for as long as queued commands need it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

template <class Handle, class... Parameters, class... Arguments>
Owned<Handle> create(const char* call, Handle (*function)(Parameters...), Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> object{function(arguments..., &status)};
  check(status, call);
  return object;
}

#define OPENCL_CALL(function, ...) check(function(__VA_ARGS__), #function)
/// For a function that gives an object, and has its status as the last parameter.
#define OPENCL_CREATE(function, ...) create(#function, function, __VA_ARGS__)

/// Through one of the `clGet...Info` functions.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), "a query");
    std::string text(size, '\0');
    if (size != 0) check(function(arguments..., size, text.data(), nullptr), "a query");
    return text.substr(0, text.find('\0'));
  } else {
    T value{};
    check(function(arguments..., sizeof value, &value, nullptr), "a query");
    return value;
  }
}

/// An open device. Any thread may use it.
struct Context {
  explicit Context(cl_device_id id)
      : device(id), handle(OPENCL_CREATE(clCreateContext, nullptr, 1U, &id, nullptr, nullptr)) {}

  template <class T>
  [[nodiscard]] T info(cl_device_info name) const {
    return query<T>(clGetDeviceInfo, device, name);
  }

  /// It runs its commands in order.
  [[nodiscard]] Owned<cl_command_queue> create_queue() const {
    const std::array<cl_queue_properties, 3> timed{CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
    return OPENCL_CREATE(clCreateCommandQueueWithProperties, handle.get(), device, timed.data());
  }

  const cl_device_id device;
  const Owned<cl_context> handle;
  /// For allocations, which must not wait behind any stream's work.
  const Owned<cl_command_queue> own_queue = create_queue();
};

}  // namespace opencl

// Loading a binary, and launching its kernels.
#include "modules.hpp"

#include "memory.hpp"
#include "stream.hpp"

#include <array>
#include <mutex>
#include <utility>

namespace opencl {
namespace {

/// A launch's shared memory, if it asks for any, goes to a last parameter that is `__local`.
class Kernel final : public sdk::Kernel {
 public:
  explicit Kernel(Owned<cl_kernel> kernel) : kernel_(std::move(kernel)) {
    spaces_.resize(query<cl_uint>(clGetKernelInfo, kernel_.get(), CL_KERNEL_NUM_ARGS), unknown);
    for (cl_uint index = 0; index < spaces_.size(); ++index) {
      // Not every driver keeps this in a binary.
      clGetKernelArgInfo(kernel_.get(), index, CL_KERNEL_ARG_ADDRESS_QUALIFIER,
                         sizeof spaces_[index], &spaces_[index], nullptr);
    }
  }

  void launch(sdk::Stream& on, const sdk::Launch& launch) override {
    const std::size_t count = launch.argument_count() + (launch.shared_memory_size != 0 ? 1 : 0);
    if (count != spaces_.size()) {
      refuse("the kernel takes " + std::to_string(spaces_.size()) + " arguments, not " +
             std::to_string(count) + ", where shared memory counts as one");
    }
    const std::array<std::size_t, 3> cube{launch.cube_size.x, launch.cube_size.y,
                                          launch.cube_size.z};
    const std::array all{cube[0] * launch.cube_count.x, cube[1] * launch.cube_count.y,
                         cube[2] * launch.cube_count.z};
    const Stream& stream = static_cast<Stream&>(on);

    // The arguments are part of the kernel, which other streams may be launching too.
    std::unique_lock lock{mutex_};
    for (cl_uint index = 0; index < count; ++index) {
      if (set(index, launch)) continue;
      refuse("argument " + std::to_string(index + 1) +
             " is not of the kind or size that the kernel takes");
    }
    const cl_int status = clEnqueueNDRangeKernel(stream.queue(), kernel_.get(), 3, nullptr,
                                                 all.data(), cube.data(), 0, nullptr, nullptr);
    lock.unlock();

    if (status == CL_INVALID_WORK_GROUP_SIZE) refuse("the kernel does not take this cube size");
    check(status, "clEnqueueNDRangeKernel");
    stream.flush();
  }

 private:
  using Space = cl_kernel_arg_address_qualifier;
  static constexpr Space unknown = 0;

  [[nodiscard]] bool set(cl_uint index, const sdk::Launch& launch) const {
    // The driver would take any scalar of 8 bytes for a buffer, and crash.
    const auto takes = [&](Space space) {
      return spaces_[index] == unknown || spaces_[index] == space;
    };
    cl_kernel kernel = kernel_.get();
    if (index == launch.argument_count()) {
      return takes(CL_KERNEL_ARG_ADDRESS_LOCAL) &&
             clSetKernelArg(kernel, index, launch.shared_memory_size, nullptr) == CL_SUCCESS;
    }
    const sdk::Argument argument = launch.argument(index);
    if (argument.is_buffer()) {
      return (takes(CL_KERNEL_ARG_ADDRESS_GLOBAL) || takes(CL_KERNEL_ARG_ADDRESS_CONSTANT)) &&
             clSetKernelArgSVMPointer(kernel, index, pointer_to(argument.address)) == CL_SUCCESS;
    }
    return takes(CL_KERNEL_ARG_ADDRESS_PRIVATE) &&
           clSetKernelArg(kernel, index, argument.size, argument.value) == CL_SUCCESS;
  }

  Owned<cl_kernel> kernel_;
  std::vector<Space> spaces_;
  std::mutex mutex_;
};

class Module final : public sdk::Module {
 public:
  explicit Module(Owned<cl_program> program) : program_(std::move(program)) {}

  std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override {
    cl_int status = CL_SUCCESS;
    Owned<cl_kernel> kernel{clCreateKernel(program_.get(), name.c_str(), &status)};
    if (status == CL_INVALID_KERNEL_NAME) refuse("the code has no kernel '" + name + "'");
    check(status, "clCreateKernel");
    return std::make_unique<Kernel>(std::move(kernel));
  }

 private:
  Owned<cl_program> program_;
};

}  // namespace

std::unique_ptr<sdk::Module> ModuleLoader::load(const sdk::Code& binary) {
  const std::size_t size = binary.content.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.content.data());
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program{clCreateProgramWithBinary(context_.handle.get(), 1, &context_.device,
                                                      &size, &bytes, nullptr, &status)};
  if (status == CL_INVALID_BINARY) refuse("it is no binary of this device's");
  check(status, "clCreateProgramWithBinary");
  OPENCL_CALL(clBuildProgram, program.get(), 0, nullptr, "-cl-kernel-arg-info", nullptr, nullptr);
  return std::make_unique<Module>(std::move(program));
}

}  // namespace opencl

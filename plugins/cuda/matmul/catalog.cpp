#include "matmul/catalog.hpp"

#include "cuda_hip/matmul/kernels.hpp"
#include "matmul/dmma.hpp"
#include "matmul/fitted/corrected_kernel.hpp"
#include "matmul/mma.hpp"
#include "matmul/shallow.hpp"
#include "matmul/wgmma.hpp"

namespace cubedock::gpu {

sdk::MatmulKernels make_uncorrected_kernels(Device& device) {
  sdk::MatmulKernels kernels = make_plain_kernels(device);
  if (device.figures().code_architecture >= 80) {
    kernels.push_back(make_mma_kernel(device));
    kernels.push_back(make_shallow_kernel(device));
    kernels.push_back(make_tiny_mma_kernel(device));
  }
  if (device.figures().architecture == 90) {
    kernels.push_back(make_dmma_kernel(device, hopper::Machine::of(device)));
  }
  return kernels;
}

sdk::MatmulKernels make_kernels(Device& device) {
  sdk::MatmulKernels kernels = make_uncorrected_kernels(device);
  if (device.figures().architecture != 90) return kernels;
  const hopper::Machine machine = hopper::Machine::of(device);
  for (auto& kernel : kernels) kernel = corrected(machine, kernel);
  kernels.push_back(make_wgmma_kernel(device, machine));
  return kernels;
}

}  // namespace cubedock::gpu

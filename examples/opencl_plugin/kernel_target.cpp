// This file gives the backend the kernel language, and so fills, conversions and matmul.
#include "modules.hpp"

namespace opencl {
namespace {

/// docs/plugins.md says what each macro does. OpenCL C has the types `uchar` to `ulong` already.
constexpr const char* prelude = R"(#pragma OPENCL FP_CONTRACT OFF
#define KERNEL(units) __kernel __attribute__((reqd_work_group_size(units, 1, 1))) void
#define GLOBAL __global
#define SHARED __local
#define SHARED_ARRAY __local
#define UNIT_POS get_local_id(0)
#define CUBE_POS(axis) get_group_id(axis)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define BIT_CAST(type, x) as_##type(x)
#define COUNT_ONES(x) popcount(x)
#define LEADING_ZEROS(x) clz(x)
#define ATOMIC(operation, at, x) atom_##operation(at, x)
#define COMPARE_EXCHANGE(at, expected, x) atom_cmpxchg(at, expected, x)
float FROM_HALF(ushort bits) { return vload_half(0, (const half*)&bits); }
ushort TO_HALF(float x) { ushort bits; vstore_half_rte(x, 0, (half*)&bits); return bits; }
)";

}  // namespace

KernelTarget ModuleLoader::kernel_target() const {
  // OpenCL leaves the size of a subgroup to the compiler. With planes of one unit, the core reduces
  // through shared memory.
  KernelTarget target{
      .target = "c",
      .format = "opencl",
      .plane_size = 1,
      .features = kernel_quick_exp2,
      .max_argument_size = context_.info<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE)};
  const auto extensions = context_.info<std::string>(CL_DEVICE_EXTENSIONS);
  const auto enable = [&](const std::string& name) {
    const bool is_there = extensions.find(name) != std::string::npos;
    if (is_there) target.prelude += "#pragma OPENCL EXTENSION " + name + " : enable\n";
    return is_there;
  };
  for (const std::string space : {"global", "local"}) {
    enable("cl_khr_" + space + "_int32_base_atomics");
    enable("cl_khr_" + space + "_int32_extended_atomics");
  }
  if (enable("cl_khr_int64_base_atomics") && enable("cl_khr_int64_extended_atomics")) {
    target.features |= kernel_i64_atomics;
  }
  if (enable("cl_khr_fp64")) target.features |= kernel_f64;
  target.prelude += prelude;
  return target;
}

}  // namespace opencl

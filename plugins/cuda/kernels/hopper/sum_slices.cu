// Split K in more slices than a cluster has cubes: adds them in order, and applies the epilogue.
#include "kernels/hopper/epilogue.cuh"

namespace cubedock::gpu::hopper {
namespace {

template <class Number>
__device__ void sum_slices(const SumArguments& arguments) {
  Position position{.batch = blockIdx.x * helper_cube_size + threadIdx.x};
  wait_for_earlier_kernels();
  let_next_kernel_start();
  if (position.batch >= arguments.elements) return;
  position.column = arguments.n.take_from(position.batch);
  position.row = arguments.m.take_from(position.batch);

  const View& slices = arguments.slices;
  const Number* first =
      reinterpret_cast<const Number*>(slices.data) +
      slices.index(position.batch * arguments.slice_count, position.row, position.column);
  // Loads go out in groups, because their latency is all that this kernel costs.
  constexpr unsigned group = 16;
  Number total = 0;
#pragma unroll 1
  for (std::uint32_t done = 0; done < arguments.slice_count; done += group) {
    Number parts[group];
#pragma unroll
    for (unsigned i = 0; i < group; ++i) {
      const bool exists = done + i < arguments.slice_count;
      parts[i] = exists ? __ldcg(first + (done + i) * slices.batch_stride) : 0;
    }
#pragma unroll
    for (const Number part : parts) total += part;
  }

  const Epilogue& epilogue = arguments.epilogue;
  const Finisher<Number, std::is_same_v<Number, float>> finisher{epilogue};
  std::uint32_t values[]{to_bits(total)};
  finisher.scale(values);
  finisher.finish(values, position);
  const std::uint64_t index = epilogue.d.index(position.batch, position.row, position.column);
  if (finisher.is_wide()) {
    reinterpret_cast<std::uint32_t*>(epilogue.d.data)[index] = values[0];
  } else {
    pack(values, {values[0], 0U}, epilogue.output);
    reinterpret_cast<std::uint16_t*>(epilogue.d.data)[index] = values[0];
  }
}

}  // namespace

extern "C" __global__ void sum_floats(const __grid_constant__ SumArguments arguments) {
  sum_slices<float>(arguments);
}

extern "C" __global__ void sum_integers(const __grid_constant__ SumArguments arguments) {
  sum_slices<std::uint32_t>(arguments);
}

}  // namespace cubedock::gpu::hopper

// CUDA code that knows nothing of cubedock.
#include <cuda_runtime.h>

/// It dawdles first, so that whatever is not ordered after it goes wrong.
extern "C" __global__ void add_slowly(float* values, unsigned count, float addend) {
  const long long start = clock64();
  while (clock64() - start < 2'000'000) {
  }
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) values[i] += addend;
}

cudaError_t launch_add(void* stream, void* values, unsigned count, float addend) {
  add_slowly<<<1, 256, 0, static_cast<cudaStream_t>(stream)>>>(static_cast<float*>(values), count,
                                                               addend);
  return cudaGetLastError();
}

// The kernels of problems.cpp, written by hand.
#include <cuda_fp16.h>
#include <mma.h>

extern "C" __global__ void axpy(float* __restrict__ y, const float* __restrict__ x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += 0.5F * x[i];
}

template <class Join>
__device__ float across_cube(float value, float* parts, Join join) {
  for (int step = 16; step > 0; step /= 2) value = join(value, __shfl_xor_sync(~0U, value, step));
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
  __syncthreads();
  value = parts[threadIdx.x % 8];
  for (int step = 4; step > 0; step /= 2) value = join(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

extern "C" __global__ void __launch_bounds__(256)
    softmax(float* __restrict__ y, const float* __restrict__ x, int, int columns) {
  __shared__ float tops[8], totals[8];
  x += blockIdx.x * columns;
  y += blockIdx.x * columns;
  float top = __int_as_float(0xff800000), total = 0;
  for (int j = threadIdx.x; j < columns; j += 256) top = fmaxf(top, x[j]);
  top = across_cube(top, tops, [](float a, float b) { return fmaxf(a, b); });
  for (int j = threadIdx.x; j < columns; j += 256) total += expf(x[j] - top);
  total = across_cube(total, totals, [](float a, float b) { return a + b; });
  for (int j = threadIdx.x; j < columns; j += 256) y[j] = expf(x[j] - top) / total;
}

extern "C" __global__ void __launch_bounds__(256)
    transpose(float* __restrict__ y, const float* __restrict__ x, int rows, int columns) {
  __shared__ float tile[32][33];
  const int top = blockIdx.y * 32, left = blockIdx.x * 32, across = threadIdx.x, down = threadIdx.y;
#pragma unroll
  for (int i = 0; i < 32; i += 8) {
    const int row = top + down + i, column = left + across;
    tile[down + i][across] = row < rows && column < columns ? x[row * columns + column] : 0;
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 32; i += 8) {
    const int column = left + down + i, row = top + across;
    if (row < rows && column < columns) y[column * rows + row] = tile[across][down + i];
  }
}

extern "C" __global__ void __launch_bounds__(256)
    histogram(int* __restrict__ counts, const int* __restrict__ x, int count) {
  __shared__ int bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + threadIdx.x; i < count; i += gridDim.x * 256)
    atomicAdd(&bins[x[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

extern "C" __global__ void __launch_bounds__(256)
    product(float* __restrict__ c, const half* __restrict__ a, const half* __restrict__ b, int m,
            int n, int depth) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half left[128][32 + 8], right[32][128 + 8];
  const int top = blockIdx.y * 128, first = blockIdx.x * 128;
  const int row = threadIdx.x / 128 * 64, column = threadIdx.x / 32 % 4 * 32;
  const auto eight = [](const half* matrix, int y, int x, int rows, int columns) {
    return y < rows && x < columns ? *reinterpret_cast<const uint4*>(matrix + y * columns + x)
                                   : uint4{};
  };
  fragment<accumulator, 16, 16, 16, float> sums[8];
  for (auto& sum : sums) fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 32) {
#pragma unroll
    for (unsigned turn = 0; turn < 512; turn += 256) {
      const unsigned i = turn + threadIdx.x;
      *reinterpret_cast<uint4*>(&left[i / 4][i % 4 * 8]) =
          eight(a, top + i / 4, k + i % 4 * 8, m, depth);
      *reinterpret_cast<uint4*>(&right[i / 16][i % 16 * 8]) =
          eight(b, k + i / 16, first + i % 16 * 8, depth, n);
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 32; step += 16) {
      fragment<matrix_a, 16, 16, 16, half, row_major> down;
      fragment<matrix_b, 16, 16, 16, half, row_major> across[2];
      for (int j = 0; j < 2; ++j) load_matrix_sync(across[j], &right[step][column + 16 * j], 136);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        load_matrix_sync(down, &left[row + 16 * i][step], 40);
        for (int j = 0; j < 2; ++j) mma_sync(sums[2 * i + j], down, across[j], sums[2 * i + j]);
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int y = top + row + i / 2 * 16, x = first + column + i % 2 * 16;
    if (y < m && x < n) store_matrix_sync(c + y * n + x, sums[i], n, mem_row_major);
  }
}

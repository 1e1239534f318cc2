// The kernels that run before and after the one for many lines.
#include "kernels/quantized/finish.cuh"
#include "kernels/quantized/jobs.cuh"

namespace cubedock::gpu::quantized {

/// A plane takes a part of one line.
CUBEDOCK_KERNEL(32 * gather_lines, 4) gather(CUBEDOCK_BY_VALUE WgmmaArguments arguments) {
  const Product& product = arguments.product;
  const std::uint32_t depth = product.chunks * product.chunk_depth;
  const std::uint32_t parts = (depth + gather_depth - 1) / gather_depth;
  const std::uint32_t octets = product.tile_lines / gather_lines, octet = blockIdx.x / parts;
  const std::uint32_t number = octet / octets, i = octet % octets * gather_lines + threadIdx.x / 32;
  const std::uint32_t first = blockIdx.x % parts * (gather_depth / step_depth) + lane_index();
  wait_for_earlier_kernels();
  if (number >= count_tiles(product)) return;
  const Tile tile = tile_numbered(product, number);
  if (i >= tile.count || tile.matrix < 0) return;
  const Line line = line_of(product, tile, i);

  visit_real(product.x.dtype, [&]<class Input>(Input) {
    constexpr int batch = gather_depth / step_depth / 32;
    InputStep<Input> loaded[batch];
#pragma unroll
    for (int j = 0; j < batch; ++j) {
      loaded[j] = InputStep<Input>::load(product, line, first + 32 * j);
    }
#pragma unroll
    for (int j = 0; j < batch; ++j) {
      const std::uint32_t step = first + 32 * j;
      if (step * step_depth >= depth) break;
      uint4 pieces[2];
      loaded[j].convert(product, pieces);
      std::byte* start = arguments.panels + step / panel_steps * arguments.panel_size +
                         std::uint64_t{tile.position} * panel_line_size;
#pragma unroll
      for (unsigned odd = 0; odd < 2; ++odd) {
        *reinterpret_cast<uint4*>(start + swizzled(i, step % panel_steps * 2 + odd)) = pieces[odd];
      }
    }
  });
}

/// A unit takes four columns of one line.
CUBEDOCK_KERNEL(share_lines* job_rows / 4, 4) add_shares(CUBEDOCK_BY_VALUE WgmmaArguments arguments) {
  const Product& product = arguments.product;
  constexpr unsigned quads = job_rows / 4;
  const std::uint32_t parts = product.tile_lines / share_lines, number = blockIdx.x / parts;
  const std::uint32_t i = blockIdx.x % parts * share_lines + threadIdx.x / quads;
  const std::uint32_t row = threadIdx.x % quads * 4;
  wait_for_earlier_kernels();
  const Jobs jobs{arguments};
  if (number >= jobs.schedule.shared_jobs) return;
  const Job job = jobs.whole(jobs.schedule.whole_jobs + number);
  if (i >= job.tile.count) return;
  const Line line = line_of(product, job.tile, i);

  constexpr int batch = 6;
  Quad<f32> sum{};
  const std::uint32_t last = jobs.schedule.last_cube(number);
  for (std::uint32_t cube = jobs.schedule.first_cube(number); cube <= last; cube += batch) {
    Quad<f32> loaded[batch]{};
#pragma unroll
    for (int j = 0; j < batch; ++j) {
      if (cube + j <= last) loaded[j] = quad_at(jobs.slot(cube + j, number) + i * job_rows + row);
    }
#pragma unroll
    for (const Quad<f32>& share : loaded) accumulate(sum, share);
  }
  finish(product, line, job.tile.matrix, job.first_row + row, sum);
}

}  // namespace cubedock::gpu::quantized

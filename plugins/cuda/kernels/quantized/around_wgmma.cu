// The kernels that run before and after the one for many lines.
#include "kernels/quantized/finish.cuh"
#include "kernels/quantized/jobs.cuh"

namespace cubedock::gpu::quantized {

/// A plane takes a part of one line.
CUBEDOCK_KERNEL(32 * gather_lines, 8) gather(CUBEDOCK_BY_VALUE WgmmaArguments arguments) {
  const Product& product = arguments.product;
  fetch_arguments(arguments);
  std::uint32_t number = blockIdx.x;
  const std::uint32_t first =
      split_off(number, arguments.gather_parts) * gather_runs + lane_index();
  const std::uint32_t i =
      split_off(number, arguments.gather_bands) * gather_lines + threadIdx.x / 32;
  wait_for_experts(product);
  if (number >= count_tiles(product)) return;
  const Tile tile = tile_numbered(product, number);
  if (i >= tile.count || tile.matrix < 0) return;
  const std::byte* line = line_of(product, tile, i).in(product.x);
  std::byte* start = arguments.panels + std::uint64_t{tile.position} * panel_line_size;
  wait_for_the_rest(product);

  InputRun loaded[gather_runs / 32];
#pragma unroll
  for (unsigned j = 0; j < gather_runs / 32; ++j) {
    const std::uint32_t run = first + 32 * j;
    loaded[j] = InputRun::load(run < product.runs ? line + 32 * run : nullptr);
  }
#pragma unroll
  for (unsigned j = 0; j < gather_runs / 32; ++j) {
    const std::uint32_t run = first + 32 * j, step = run >> product.run_shift;
    if (step * step_depth >= product.chunks * product.chunk_depth) break;
    std::byte* panel = start + step / panel_steps * arguments.panel_size;
    const unsigned piece = step % panel_steps * 2;
    loaded[j].store(product, run, panel + swizzled(i, piece), panel + swizzled(i, piece + 1));
  }
}

/// A unit takes four columns of one line.
CUBEDOCK_KERNEL(share_lines* job_rows / 4, 8)
add_shares(CUBEDOCK_BY_VALUE WgmmaArguments arguments) {
  const Product& product = arguments.product;
  fetch_arguments(arguments);
  constexpr unsigned quads = job_rows / 4;
  const std::uint32_t parts = product.tile_lines / share_lines, number = blockIdx.x / parts;
  const std::uint32_t i = blockIdx.x % parts * share_lines + threadIdx.x / quads;
  const std::uint32_t row = threadIdx.x % quads * 4;
  wait_for_experts(product);
  const Jobs jobs{arguments};
  if (number >= jobs.schedule.shared_jobs) return;
  const Job job = jobs.whole(jobs.schedule.whole_jobs + number);
  if (i >= job.tile.count) return;
  const Line line = line_of(product, job.tile, i);

  constexpr int batch = 6;
  Quad<f32> sum{};
  const std::uint32_t first = jobs.schedule.first_cube(number),
                      last = jobs.schedule.last_cube(number);
  wait_for_the_rest(product);
  for (std::uint32_t cube = first; cube <= last; cube += batch) {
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

// Sorts the lines by expert, keeping their order, and cuts each expert's into tiles.
//
// A cube takes one expert, and the last takes the ids that are out of range. Each counts all the ids
// for itself, so that none waits for another.
#include "kernels/quantized/lines.cuh"

namespace cubedock::gpu::quantized {

CUBEDOCK_KERNEL(sort_units, 1) sort(CUBEDOCK_BY_VALUE Product product) {
  extern __shared__ std::uint32_t counts[];  // For each expert up to this one.
  __shared__ std::uint32_t found_by_plane[sort_units / 32];
  const std::uint32_t own = blockIdx.x, plane = threadIdx.x / 32;
  for (std::uint32_t expert = threadIdx.x; expert <= own; expert += blockDim.x) counts[expert] = 0;
  synchronize_cube();
  wait_for_earlier_kernels();

  const std::uint32_t share = (product.lines + blockDim.x - 1) / blockDim.x * 32;
  const auto for_each_line = [&](const auto& visit) {
    constexpr int batch = 8;
    const std::uint32_t end = min((plane + 1) * share, product.lines);
    for (std::uint32_t first = plane * share; first < end; first += 32 * batch) {
      std::uint32_t experts[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const std::uint32_t line = first + 32 * i + lane_index();
        experts[i] = line >= end ? ~0U
                                 : min(static_cast<std::uint32_t>(
                                           expert_of(product, line_numbered(product, line))),
                                       product.matrices);
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) visit(first + 32 * i + lane_index(), experts[i]);
    }
  };

  std::uint32_t found = 0;
  for_each_line([&](std::uint32_t, std::uint32_t expert) {
    if (expert <= own) atomicAdd(&counts[expert], 1U);
    found += expert == own ? 1 : 0;
  });
  found_by_plane[plane] = __reduce_add_sync(~0U, found);
  synchronize_cube();

  const std::uint32_t size = product.tile_lines, count = counts[own];
  std::uint32_t start = 0, first_tile = 0;
  for (std::uint32_t expert = lane_index(); expert < own; expert += 32) {
    start += (counts[expert] + 7) / 8 * 8;
    first_tile += (counts[expert] + size - 1) / size;
  }
  start = __reduce_add_sync(~0U, start);
  first_tile = __reduce_add_sync(~0U, first_tile);
  const bool is_last = own == product.matrices;
  const std::uint32_t tiles = (count + size - 1) / size;
  if (is_last && threadIdx.x == 0) *product.routes.tile_count = first_tile + tiles;
  for (std::uint32_t tile = threadIdx.x; tile < tiles; tile += blockDim.x) {
    const std::uint32_t first = start + tile * size;
    product.routes.tiles[first_tile + tile] = {is_last ? -1 : static_cast<std::int32_t>(own), first,
                                               min(size, count - tile * size), first};
  }

  if (found_by_plane[plane] == 0) return;
  std::uint32_t next =
      start + __reduce_add_sync(~0U, lane_index() < plane ? found_by_plane[lane_index()] : 0);
  for_each_line([&](std::uint32_t line, std::uint32_t expert) {
    const unsigned matches = __ballot_sync(~0U, expert == own);
    if (expert == own) product.routes.order[next + __popc(matches & (1U << lane_index()) - 1)] = line;
    next += __popc(matches);
  });
}

}  // namespace cubedock::gpu::quantized

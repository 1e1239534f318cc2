// Sorts the lines by expert, keeping their order, and cuts each expert's into tiles.
//
// A cube takes one expert, and the last takes the ids that are out of range. Each counts all the
// ids for itself, so that none waits for another.
#include "kernels/quantized/lines.cuh"

namespace cubedock::gpu::quantized {

constexpr unsigned sort_batch = 8;

CUBEDOCK_KERNEL(sort_units, 1) sort(CUBEDOCK_BY_VALUE Product product) {
  // A count for each expert, and then a bit for each line that has this one.
  extern __shared__ std::uint32_t counts[];
  __shared__ std::uint32_t found_by_plane[sort_units / 32];
  fetch_arguments(product);
  std::uint32_t* matches = counts + product.matrices + 1;
  const std::uint32_t own = blockIdx.x, plane = threadIdx.x / 32;
  for (std::uint32_t expert = threadIdx.x; expert <= own; expert += blockDim.x) counts[expert] = 0;
  const std::uint32_t share = (product.lines + blockDim.x - 1) / blockDim.x * 32;
  const std::uint32_t begin = plane * share, end = min(begin + share, product.lines);
  const bool is_flat = product.experts.dtype != DType::I64 &&
                       (product.inner.value == 1 || product.experts.inner_stride == 4) &&
                       product.experts.outer_stride == 4 * product.inner.value;
  synchronize_cube();
  wait_for_earlier_kernels();

  std::uint32_t found = 0;
#pragma unroll 1
  for (std::uint32_t first = begin; first < end; first += 32 * sort_batch) {
    std::uint32_t experts[sort_batch];
    const auto load = [&](const auto& id_of) {
#pragma unroll
      for (unsigned i = 0; i < sort_batch; ++i)
        experts[i] = id_of(min(first + 32 * i + lane_index(), end - 1));
    };
    if (is_flat) {
      load([&](std::uint32_t line) {
        return reinterpret_cast<const std::uint32_t*>(product.experts.data)[line];
      });
    } else {
      load([&](std::uint32_t line) { return expert_of(product, line_numbered(product, line)); });
    }
#pragma unroll
    for (unsigned i = 0; i < sort_batch; ++i) {
      if (first + 32 * i >= end) break;
      const std::uint32_t expert = min(experts[i], product.matrices);
      const bool exists = first + 32 * i + lane_index() < end;
      if (exists && expert <= own) atomicAdd(&counts[expert], 1U);
      const unsigned bits = __ballot_sync(~0U, exists && expert == own);
      if (lane_index() == 0) matches[first / 32 + i] = bits;
      found += __popc(bits);
    }
  }
  if (lane_index() == 0) found_by_plane[plane] = found;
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
  // Tiles of equal size are the least work, where a narrow one is quicker.
  const std::uint32_t even = min(size, ((count + tiles - 1) / max(tiles, 1U) + 15) / 16 * 16);
  for (std::uint32_t tile = threadIdx.x; tile < tiles; tile += blockDim.x) {
    const std::uint32_t first = start + tile * even;
    product.routes.tiles[first_tile + tile] = {is_last ? -1 : static_cast<std::int32_t>(own), first,
                                               min(even, count - tile * even), first};
  }

  std::uint32_t next =
      start + __reduce_add_sync(~0U, lane_index() < plane ? found_by_plane[lane_index()] : 0);
#pragma unroll 4
  for (std::uint32_t first = begin; first < end; first += 32) {
    const unsigned bits = matches[first / 32];
    if ((bits >> lane_index() & 1) != 0) {
      product.routes.order[next + __popc(bits & (1U << lane_index()) - 1)] = first + lane_index();
    }
    next += __popc(bits);
  }
}

}  // namespace cubedock::gpu::quantized

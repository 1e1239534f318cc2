// The wgmma kernel. A cube stays on its multiprocessor for job after job. Its last planes load
// stages, and one or two warpgroups multiply 64 rows of the tile each and store them.
#pragma once

#include "kernels/hopper/cluster_sum.cuh"
#include "kernels/hopper/load.cuh"
#include "kernels/hopper/multiply.cuh"
#include "kernels/hopper/store.cuh"

namespace cubedock::gpu::hopper {

/// All that is fixed when a kernel is compiled.
template <int N, class NumberType, class InstructionKinds, bool Promotes>
struct TileOf {
  static_assert(N % 16 == 0 && N <= 256);
  using Number = NumberType;
  using Instructions = InstructionKinds;
  static constexpr int n = N;
  static constexpr bool promotes = Promotes;
  static constexpr int accumulator_columns = Promotes ? promoted_sets * N : N;
  static constexpr bool holds_results = !Promotes;
  static constexpr unsigned producer_units = producer_size(accumulator_columns);
  static constexpr unsigned max_units = 2 * group_size + producer_units;
  /// Narrow tiles leave room for a cube of the next kernel.
  static constexpr unsigned min_cubes = accumulator_columns <= 64 ? 2 : 1;
};

template <class Tile>
__device__ __forceinline__ void consume(const MatmulArguments& arguments, Ring ring,
                                        unsigned plane) {
  const Schedule& schedule = arguments.schedule;
  Multiplier<Tile> multiplier{arguments, ring, plane};
  wait_for_earlier_kernels();
  TileWriter<Tile> writer{arguments, ring.staging(plane)};

#pragma unroll 1
  for (std::uint32_t index = blockIdx.x; index < schedule.jobs; index += gridDim.x) {
    const Job job = find_job(schedule, Tile::n, index);
    Position corner = job.corner.moved(plane * plane_rows, 0);
    if (arguments.stores_slices) corner.batch = corner.batch * schedule.slices.value + job.slice;

    Accumulators<Tile::n> sums;
    writer.prepare(corner);
    multiplier.multiply(sums, job.blocks, writer);
    if (arguments.sums_in_cluster) {
      if (corner.row >= arguments.epilogue.m) break;
      if (!sum_over_cluster<Tile>(arguments, ring, sums, plane, job.slice)) break;
    }
    writer.write(sums, corner, arguments.has_long_jobs && index + gridDim.x < schedule.jobs);
  }
  writer.close();
}

template <class Tile>
__device__ __forceinline__ void matmul(const MatmulArguments& arguments) {
  extern __shared__ __align__(1024) std::byte shared_memory[];
  const Ring ring{arguments, static_cast<SharedAddress>(__cvta_generic_to_shared(shared_memory))};
  const Schedule& schedule = arguments.schedule;
  const unsigned plane = plane_index();
  const unsigned consumer_planes = schedule.tile_m / plane_rows;
  const unsigned operand = plane - consumer_planes;  // It wraps around in a consumer.

  // None of this touches an operand, so it overlaps the kernel before.
  if (is_elected()) {
    const unsigned readers = schedule.tile_m / group_rows * pair_size(schedule);
    if (plane < consumer_planes) ring.initialize(plane, consumer_planes, readers);
    if (operand < producer_planes) prefetch_map(arguments.maps[operand]);
    if (operand < arguments.d_map_count) prefetch_map(arguments.d_maps[operand]);
  }
  publish_barriers(pair_size(schedule) > 1 || arguments.sums_in_cluster);

  constexpr bool moves_registers = Tile::producer_units == group_size;
  if (plane >= consumer_planes) {
    if constexpr (moves_registers) shrink_registers_to<24>();
    if (operand < producer_planes && is_elected()) Producer<Tile>{arguments, ring, operand}.run();
  } else {
    if constexpr (moves_registers) grow_registers_to<240>();
    consume<Tile>(arguments, ring, plane);
  }
}

/// The 16-bit types in every layout, and tf32 in the one that it has.
template <unsigned... Types>
using DirectKinds = Kinds<Types..., (Types | a_in_panels)..., (Types | b_in_panels)...,
                          (Types | a_in_panels | b_in_panels)..., multiply_tf32>;

template <int N>
using DirectTile = TileOf<N, float, DirectKinds<multiply_bf16, multiply_f16>, false>;
template <int N>
using PromotedTile = TileOf<N, float, Kinds<multiply_e4m3, multiply_bf16>, true>;
template <int N>
using IntegerTile = TileOf<N, std::uint32_t, Kinds<multiply_i8>, false>;

}  // namespace cubedock::gpu::hopper

/// Defines the kernel `wgmma_<N>`.
#define CUBEDOCK_WGMMA_KERNEL(Tile, N)                                                 \
  extern "C" __global__ void __launch_bounds__(Tile<N>::max_units, Tile<N>::min_cubes) \
      wgmma_##N(const __grid_constant__ MatmulArguments arguments) {                   \
    matmul<Tile<N>>(arguments);                                                        \
  }

// The wgmma kernel. A cube stays on its multiprocessor for job after job. Its last planes load
// stages, and up to three warpgroups multiply their rows of the tile and store them.
#pragma once

#include "kernels/hopper/cluster_sum.cuh"
#include "kernels/hopper/load.cuh"
#include "kernels/hopper/multiply.cuh"
#include "kernels/hopper/store.cuh"

namespace cubedock::gpu::hopper {

/// All that is fixed when a kernel is compiled.
template <int N, class NumberType, class InstructionKinds, bool Promotes, unsigned MaxM = 128>
struct TileOf {
  static_assert(N % 8 == 0 && N <= 256);
  using Number = NumberType;
  using Instructions = InstructionKinds;
  static constexpr int n = N;
  static constexpr unsigned groups = consumer_groups(MaxM);
  /// The sets of 64 rows that a warpgroup multiplies. They lie `layer_rows` apart.
  static constexpr int layers = MaxM / group_rows / groups;
  static constexpr unsigned layer_rows = groups * group_rows;
  static constexpr bool promotes = Promotes;
  static constexpr int accumulator_columns = Promotes ? promoted_sets * N : N;
  static constexpr bool holds_results = !Promotes;
  static constexpr unsigned producer_units = producer_size(MaxM, accumulator_columns);
  static constexpr unsigned max_units = groups * group_size + producer_units;
  static constexpr unsigned consumer_registers = groups == 2 ? 240 : 160;
  /// Narrow tiles leave room for a cube of the next kernel.
  static constexpr unsigned min_cubes = MaxM == 128 && accumulator_columns <= 64 ? 2 : 1;
};

template <class Tile>
__device__ __forceinline__ void consume(const MatmulArguments& arguments, Ring ring,
                                        unsigned plane) {
  const Schedule& schedule = arguments.schedule;
  Multiplier<Tile> multiplier{arguments, ring, plane};
  Job next = find_job(schedule, Tile::n, blockIdx.x);
  pin(next);
  wait_for_earlier_kernels();
  TileWriter<Tile> writer{
      arguments, ring.at(arguments.staging_offset + plane * arguments.staging_size_per_plane)};

#pragma unroll 1
  for (std::uint32_t index = blockIdx.x; index < schedule.jobs;) {
    const Job job = next;
    index += gridDim.x;
    Position corner = job.corner.moved(plane * plane_rows, 0);
    if (arguments.stores_slices) corner.batch = corner.batch * schedule.slices.value + job.slice;

    Accumulators<Tile::n> sums[Tile::layers];
    for (int i = 0; i < Tile::layers; ++i) writer.prepare(corner.moved(i * Tile::layer_rows, 0));
    multiplier.multiply(sums, job.blocks, writer, [&] {
      if (index >= schedule.jobs) return;
      next = find_job(schedule, Tile::n, index);
      pin(next);
    });
    if (Tile::layers == 1 && arguments.sums_in_cluster) {
      if (arguments.inbox_is_in_ring) wait_for_cluster();
      if (corner.row >= arguments.epilogue.m) break;
      if (!sum_over_cluster<Tile>(arguments, ring, sums[0], plane, job.slice)) break;
    }
    // The writer is most of the kernel's code, so each layer moves to the one copy of it.
#pragma unroll 1
    for (int left = Tile::layers - 1; left >= 0; --left) {
      writer.write(sums[0], corner, left == 0 && arguments.has_long_jobs && index < schedule.jobs);
      corner.row += Tile::layer_rows;
      update<std::uint32_t>(sums[0],
                            [&](std::uint32_t, int i) { return sums[Tile::layers - 1][i]; });
    }
  }
  writer.close();
}

template <class Tile>
__device__ __forceinline__ void matmul(const MatmulArguments& arguments) {
  extern __shared__ __align__(1024) std::byte shared_memory[];
  const Ring ring{arguments, static_cast<SharedAddress>(__cvta_generic_to_shared(shared_memory))};
  const Schedule& schedule = arguments.schedule;
  const unsigned plane = plane_index();
  const unsigned consumer_planes = schedule.tile_m / Tile::layers / plane_rows;
  const unsigned operand = plane - consumer_planes;  // It wraps around in a consumer.

  // None of this touches an operand, so it overlaps the kernel before.
  if (is_elected()) {
    const unsigned readers = schedule.tile_m / Tile::layers / group_rows * schedule.team.size.value;
    if (plane < consumer_planes) ring.initialize(plane, consumer_planes, readers);
    if (plane < consumer_planes && arguments.sums_in_cluster) ring.received(plane).initialize(1);
    if (operand < producer_planes) prefetch_maps(arguments, operand);
    if (operand < arguments.d_map_count) prefetch_map(arguments.d_maps[operand]);
  }
  publish_barriers(schedule.team.size.value > 1 || arguments.sums_in_cluster);

  constexpr bool moves_registers = Tile::producer_units == group_size;
  if (plane >= consumer_planes) {
    if constexpr (moves_registers) shrink_registers_to<24>();
    if (operand < producer_planes && is_elected()) Producer<Tile>{arguments, ring, operand}.run();
  } else {
    if constexpr (moves_registers) grow_registers_to<Tile::consumer_registers>();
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
using TallTile = TileOf<N, float, DirectKinds<multiply_bf16, multiply_f16>, false, 192>;
template <int N>
using TallestTile = TileOf<N, float, DirectKinds<multiply_bf16, multiply_f16>, false, 256>;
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

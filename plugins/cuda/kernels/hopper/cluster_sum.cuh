// Split K within a cluster. Each cube multiplies one slice of a single tile. The tile's bands of 16
// rows are dealt out among the cubes, and a plane sends its sums to the cube that owns its band.
#pragma once

#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/values.cuh"
#include "kernels/hopper/wgmma.cuh"

namespace cubedock::gpu::hopper {

/// Returns whether this plane owns its band, and so now holds the totals.
template <class Tile>
__device__ __forceinline__ bool sum_over_cluster(const MatmulArguments& arguments, const Ring& ring,
                                                 Accumulators<Tile::n>& sums, unsigned plane,
                                                 unsigned slice) {
  using Number = typename Tile::Number;
  constexpr unsigned quads = Tile::n / 8;
  constexpr unsigned quad_size = plane_size * sizeof(uint4);
  constexpr unsigned band_size = quads * quad_size;
  const unsigned senders = arguments.schedule.slices.value - 1;
  std::uint32_t owned_before = plane;
  const unsigned owner = arguments.schedule.slices.take_from(owned_before);
  // The cubes of one slice are a team, so those that hold this tile lie a team apart.
  const Team& team = arguments.schedule.team;
  const unsigned owner_rank = cluster_rank() + (owner - slice) * team.size.value;
  // The inbox is [owned band][sender][quad][lane], with four words each.
  SharedAddress slot = ring.at(arguments.inbox_offset) + owned_before * senders * band_size +
                       lane() * unsigned{sizeof(uint4)};

  if (slice != owner) {
    slot = in_cube(slot + (slice < owner ? slice : slice - 1) * band_size, owner_rank);
    const Barrier arrival{in_cube(ring.received(plane).address, owner_rank)};
#pragma unroll
    for (unsigned quad = 0; quad < quads; ++quad) {
      send_words(slot + quad * quad_size, &sums[4 * quad], arrival);
    }
    return false;
  }

  if (is_elected()) ring.received(plane).arrive_expecting(senders * band_size);
  ring.received(plane).wait(0);
#pragma unroll 1
  for (unsigned sender = 0; sender < senders; ++sender, slot += band_size) {
    uint4 received;
    update<Number>(sums, [&](Number sum, int i) {
      if (i % 4 == 0) received = shared_at<uint4>(slot + i / 4 * quad_size);
      const std::uint32_t words[]{received.x, received.y, received.z, received.w};
      return sum + from_bits<Number>(words[i % 4]);
    });
  }
  return true;
}

}  // namespace cubedock::gpu::hopper

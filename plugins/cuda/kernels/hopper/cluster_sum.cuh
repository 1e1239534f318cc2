// Split K within a cluster. Each cube multiplies one slice of a single tile. The tile's strips of
// eight columns are dealt out among the cubes, and each adds and stores its own.
#pragma once

#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/epilogue.cuh"
#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/wgmma.cuh"

namespace cubedock::gpu::hopper {

/// The staging area is the inbox: [owned strip][slice][unit], four words each.
template <class Tile>
__device__ void sum_over_cluster(const MatmulArguments& arguments, const Ring& ring,
                                 const Accumulators<Tile::n>& sums, Position corner,
                                 unsigned slice) {
  using Number = typename Tile::Number;
  constexpr unsigned strips = Tile::n / 8;
  const Finisher<Number> finisher{arguments.epilogue};
  const unsigned slices = arguments.schedule.slices.value;
  const unsigned strip_size = arguments.schedule.tile_m / group_rows * group_size * sizeof(uint4);
  const SharedAddress inbox = ring.staging() + threadIdx.x * sizeof(uint4);

  if (threadIdx.x == 0) {
    std::uint32_t owned = strips + slices - 1 - slice;
    arguments.schedule.slices.take_from(owned);
    ring.inbox().arrive_expecting(owned * slices * strip_size);
  }
  SharedAddress slot = inbox + slice * strip_size;
  unsigned owner = 0;
#pragma unroll
  for (unsigned strip = 0; strip < strips; ++strip) {
    send_words(in_cube(slot, owner), &sums[4 * strip], {in_cube(ring.inbox().address, owner)});
    if (++owner == slices) {
      owner = 0;
      slot += slices * strip_size;
    }
  }

  ring.inbox().wait(0);
  slot = inbox;
#pragma unroll 1
  for (unsigned strip = slice; strip < strips; strip += slices) {
    Number total[4]{};
#pragma unroll 2
    for (unsigned sender = 0; sender < slices; ++sender, slot += strip_size) {
      const uint4 part = shared_at<uint4>(slot);
      total[0] += from_bits<Number>(part.x);
      total[1] += from_bits<Number>(part.y);
      total[2] += from_bits<Number>(part.z);
      total[3] += from_bits<Number>(part.w);
    }
    std::uint32_t values[]{to_bits(total[0]), to_bits(total[1]), to_bits(total[2]),
                           to_bits(total[3])};
    const Position first = first_of_unit(corner.moved(0, 8 * strip));
    finisher.scale(values);
    if (!arguments.epilogue.only_scales) finisher.finish(values, first);
    finisher.scatter(values, first);
  }
}

}  // namespace cubedock::gpu::hopper

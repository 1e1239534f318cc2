// The rings of the kernel for many lines, and the planes that fill them.
#pragma once

#include "kernels/hopper/bulk.cuh"
#include "kernels/hopper/copy.cuh"
#include "kernels/quantized/jobs.cuh"
#include "kernels/quantized/pieces.cuh"

namespace cubedock::gpu::quantized {

using hopper::Barrier;
using hopper::SharedAddress;

/// One role's place in a ring, which it keeps from job to job.
struct Ring {
  SharedAddress barriers, start;
  std::uint32_t stage_size, stages;
  std::uint32_t index = 0, parity = 0;

  CUBEDOCK_DEVICE Barrier full() const { return {barriers + 2 * index * Barrier::size}; }
  CUBEDOCK_DEVICE Barrier empty() const { return {full().address + Barrier::size}; }
  CUBEDOCK_DEVICE SharedAddress stage() const { return start + index * stage_size; }
  CUBEDOCK_DEVICE SharedAddress end() const { return start + stages * stage_size; }

  /// By every plane that multiplies.
  CUBEDOCK_DEVICE void initialize(unsigned plane, unsigned writers) const {
    if (!hopper::is_elected()) return;
#pragma unroll 1
    for (Ring own{barriers, 0, 0, 0, plane}; own.index < stages; own.index += job_groups) {
      own.full().initialize(writers);
      own.empty().initialize(job_groups);
    }
  }

  CUBEDOCK_DEVICE void advance() {
    if (++index == stages) {
      index = 0;
      parity ^= 1;
    }
  }
};

/// After a `wgmma`, which has brought the plane together.
CUBEDOCK_DEVICE void release(Barrier empty) {
  if (lane_index() == 0) empty.arrive();
}

CUBEDOCK_DEVICE void load_panels(const WgmmaArguments& arguments, Ring ring) {
  const std::uint32_t per_chunk = arguments.product.chunk_depth / panel_depth;
  Jobs{arguments}.for_each([&](const Job& job) {
    wait_for_the_rest(arguments.product);
    const std::uint32_t size = job.tile.count * panel_line_size;
    const std::byte* first = arguments.panels + std::uint64_t{job.tile.position} * panel_line_size;
#pragma unroll 1
    for (std::uint32_t panel = job.first_chunk * per_chunk; panel < job.end_chunk * per_chunk;
         ++panel, ring.advance()) {
      ring.empty().wait(ring.parity ^ 1);
      if (!hopper::is_elected()) continue;
      ring.full().arrive_expecting(size);
      hopper::load_bytes(ring.stage(), first + panel * arguments.panel_size, size, ring.full(),
                         hopper::evict_normally);
    }
  });
}

/// In place of `gather` and `load_panels`, where x needs no converting.
constexpr unsigned gathering_planes = 3;

/// The planes take turns with four lines.
CUBEDOCK_DEVICE void gather_panels(const WgmmaArguments& arguments, Ring ring, unsigned plane) {
  const Product& product = arguments.product;
  const auto line_at = [&](unsigned own) {
    return (own / 4 * gathering_planes + plane) * 4 + own % 4;
  };
  const unsigned piece = lane_index() % 8;
  Jobs{arguments}.for_each([&](const Job& job) CUBEDOCK_INLINED {
    std::uint32_t starts[2];  // Of the plane's lines, in pieces. A lane has two.
#pragma unroll
    for (unsigned half = 0; half < 2; ++half) {
      const unsigned i = min(line_at(32 * half + lane_index()), job.tile.count - 1);
      starts[half] = (line_of(product, job.tile, i).in(product.x) - product.x.data) / 16;
    }
#pragma unroll 1
    for (std::uint32_t panel = job.first_chunk; panel < job.end_chunk; ++panel, ring.advance()) {
      const bool exists = panel * panel_depth + 8 * piece < product.k;
      const std::byte* first = product.x.data + (exists ? panel * panel_line_size + 16 * piece : 0);
      // There are no registers for what would be worked out from it ahead of the loop.
      const unsigned quarter = kept(lane_index() / 8);
      ring.empty().wait(ring.parity ^ 1);
#pragma unroll 7
      for (unsigned own = 0; own < divide_up(widest_tile, 4 * gathering_planes) * 4; own += 4) {
        const unsigned i = line_at(own) + quarter;
        const std::uint32_t start =
            __shfl_sync(~0U, own < 32 ? starts[0] : starts[1], own + quarter);
        if (i < job.tile.count) {
          copy_piece(ring.stage() + swizzled(i, piece), first + std::uint64_t{start} * 16, exists);
        }
      }
      arrive_after_pieces(ring.full().address);
    }
  });
  asm volatile("cp.async.wait_all;" ::: "memory");
}

CUBEDOCK_DEVICE void load_chunks(const WgmmaArguments& arguments, Ring ring) {
  const Product& product = arguments.product;
  Jobs{arguments}.for_each([&](const Job& job) {
    const std::uint32_t groups =
        min(job_groups, (product.n - job.first_row + group_rows - 1) / group_rows);
    const std::byte* first = weights_at(product, job.tile.matrix, job.first_row / group_rows);
    const std::uint32_t matrix = product.weights.outer_stride == 0 ? 0 : job.tile.matrix;
#pragma unroll 1
    for (std::uint32_t chunk = job.first_chunk; chunk < job.end_chunk; ++chunk, ring.advance()) {
      ring.empty().wait(ring.parity ^ 1);
      if (!hopper::is_elected()) continue;
      if (product.format == plain_format) {
        ring.full().arrive_expecting(ring.stage_size);
        hopper::load_box(ring.stage(), arguments.plain_weights,
                         {chunk * panel_depth, job.first_row, matrix}, ring.full(),
                         arguments.weights_policy);
        continue;
      }
      const std::uint32_t offset = chunk * product.chunk_size;
      const std::uint32_t size = min(product.chunk_size, product.group_size - offset);
      ring.full().arrive_expecting(groups * size);
#pragma unroll 1
      for (std::uint32_t group = 0; group < groups; ++group) {
        hopper::load_bytes(ring.stage() + group * product.chunk_size,
                           first + group * product.weights.inner_stride + offset, size, ring.full(),
                           arguments.weights_policy);
      }
    }
  });
}

}  // namespace cubedock::gpu::quantized

// Products of many lines on Hopper. One plane loads panels of x and another chunks of the weights,
// each into a ring. The eight planes of two warpgroups each expand one group into registers, a step or two
// ahead of the `wgmma` that multiplies it.
#pragma once

#include "kernels/hopper/bulk.cuh"
#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/wgmma.cuh"
#include "kernels/quantized/finish.cuh"
#include "kernels/quantized/jobs.cuh"

namespace cubedock::gpu::quantized {

using hopper::Accumulators;
using hopper::Barrier;
using hopper::SharedAddress;

// clang-format off
#define CUBEDOCK_ISSUE_EXPANDED(N, TYPE, A0, A1, A2, A3, B)                                     \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPE "." TYPE " {"            \
               CUBEDOCK_NAMES_##N "}, {%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B           \
               ", 1, 1, 1, 0;"                                                                  \
               : CUBEDOCK_WORDS_##N                                                             \
               : "r"(a.blocks[0]), "r"(a.blocks[1]), "r"(a.blocks[2]), "r"(a.blocks[3]),        \
                 "l"(b.bits()))

#define CUBEDOCK_DEFINE_EXPANDED(N, A0, A1, A2, A3, B)                                          \
  template <class Number>                                                                       \
  __device__ void multiply_add(Accumulators<N>& d, const Fragment& a, hopper::Descriptor b) {   \
    if constexpr (std::is_same_v<Number, f16>) {                                                \
      CUBEDOCK_ISSUE_EXPANDED(N, "f16", A0, A1, A2, A3, B);                                     \
    } else {                                                                                    \
      CUBEDOCK_ISSUE_EXPANDED(N, "bf16", A0, A1, A2, A3, B);                                    \
    }                                                                                           \
  }
// clang-format on
CUBEDOCK_WGMMA_WIDTHS(CUBEDOCK_DEFINE_EXPANDED)

/// One role's place in a ring, which it keeps from job to job.
struct Ring {
  SharedAddress barriers, start;
  std::uint32_t stage_size, stages;
  std::uint32_t index = 0, parity = 0;

  CUBEDOCK_DEVICE Barrier full() const { return {barriers + 2 * index * Barrier::size}; }
  CUBEDOCK_DEVICE Barrier empty() const { return {full().address + Barrier::size}; }
  CUBEDOCK_DEVICE SharedAddress stage() const { return start + index * stage_size; }
  CUBEDOCK_DEVICE SharedAddress end() const { return start + stages * stage_size; }

  /// By a whole plane.
  CUBEDOCK_DEVICE void initialize() const {
    const SharedAddress own = barriers + 2 * lane_index() * Barrier::size;
    Barrier{own}.initialize(1);
    Barrier{own + Barrier::size}.initialize(job_groups);
  }

  CUBEDOCK_DEVICE void advance() {
    if (++index == stages) {
      index = 0;
      parity ^= 1;
    }
  }
};

CUBEDOCK_DEVICE void release(Barrier empty) {
  __syncwarp();
  if (lane_index() == 0) empty.arrive();
}

CUBEDOCK_DEVICE void load_panels(const WgmmaArguments& arguments, Ring ring) {
  const std::uint32_t per_chunk = arguments.product.chunk_depth / panel_depth;
  Jobs{arguments}.for_each([&](const Job& job) {
    const std::uint32_t size = job.tile.count * panel_line_size;
    const std::byte* first = arguments.panels + std::uint64_t{job.tile.position} * panel_line_size;
#pragma unroll 1
    for (std::uint32_t panel = job.first_chunk * per_chunk; panel < job.end_chunk * per_chunk;
         ++panel, ring.advance()) {
      ring.empty().wait(ring.parity ^ 1);
      if (!hopper::is_elected()) continue;
      ring.full().arrive_expecting(size);
      hopper::load_bytes(ring.stage(), first + panel * arguments.panel_size, size, ring.full(), hopper::evict_normally);
    }
  });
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

/// The steps of one commit.
template <int Lines, class Number>
struct Batch {
  static constexpr unsigned size = Lines > 128 ? 1 : 2;
  Step steps[size];
  hopper::Descriptor lines;

  CUBEDOCK_DEVICE void start(Accumulators<Lines> (&sums)[2]) {
#pragma unroll
    for (unsigned i = 0; i < 2 * size; ++i) hopper::pin(steps[i / 2].bands[i % 2].blocks);
    hopper::begin_multiplies();
#pragma unroll
    for (unsigned i = 0; i < 2 * size; ++i) {
      multiply_add<Number>(sums[i % 2], steps[i / 2].bands[i % 2], lines + i / 2 * 2 * step_depth);
    }
    hopper::commit_multiplies();
  }
};

/// No `wgmma` is under way from one turn of the loop to the next, since the assembler would keep its
/// registers for the whole kernel. Each turn starts the last batch of the turn before instead.
template <int Lines, class Format, class Number>
CUBEDOCK_DEVICE void multiply(const Product& product, const Job& job, unsigned plane, Ring& panels,
                              Ring& chunks, Accumulators<Lines> (&sums)[2]) {
  constexpr Layout layout = Format::layout;
  using Own = Batch<Lines, Number>;
  panels.full().wait(panels.parity);
  Own batch{{}, hopper::Descriptor::at(panels.stage())};
  Barrier last_panel{0};
  std::uint32_t next = job.first_chunk * layout.panels();
#pragma unroll 1
  do {
    batch.start(sums);
    const unsigned number = next % layout.panels();
    if (number == 0) chunks.full().wait(chunks.parity);
    Panel<Format, Number> panel{from_now_on(chunks.stage() + plane * layout.chunk_size()), number,
                                static_cast<int>(product.k - (next - number) * panel_depth)};
#pragma unroll
    for (unsigned first = 0; first < panel_steps; first += Own::size) {
      if (first == 0) panels.full().wait(panels.parity);
#pragma unroll
      for (unsigned i = 0; i < Own::size; ++i) batch.steps[i] = panel.expand(first + i);
      batch.lines = hopper::Descriptor::at(panels.stage()) + 2 * first * step_depth;
      if (first + Own::size == panel_steps) break;
      batch.start(sums);
      hopper::wait_for_multiplies<1>();
      if (first == 0 && last_panel.address != 0) release(last_panel);
    }
#pragma unroll
    for (unsigned i = 0; i < 2 * Own::size; ++i) hopper::pin(batch.steps[i / 2].bands[i % 2].blocks);
    last_panel = panels.empty();
    panels.advance();
    if (number + 1 == layout.panels()) {
      release(chunks.empty());
      chunks.advance();
    }
    hopper::wait_for_multiplies<0>();
  } while (++next != job.end_chunk * layout.panels());
  batch.start(sums);
  hopper::wait_for_multiplies<0>();
  release(last_panel);
}

/// A plane turns its sums over in shared memory, so that each unit has quads along a line.
template <int Lines>
CUBEDOCK_DEVICE void store(const Product& product, const Job& job, unsigned plane, f32* staged,
                           const Accumulators<Lines> (&sums)[2]) {
  constexpr int turns = staged_lines / 4;
  const Tile& tile = job.tile;
  const std::uint32_t row = plane * group_rows + lane_index() % 8 * 4, column = job.first_row + row;
  const bool has_column = column < product.n;
  const bool is_simple = product.d.has_quads && product.c.data == nullptr && product.alpha != 0 &&
                         product.activation == Activation::None &&
                         product.bias.inner_stride == 0 && tile.matrix >= 0;
  Quad<f32> bias{};
  if (is_simple && has_column && product.bias.data != nullptr) {
    bias = load_quad(product.bias, bias_line(product, {}, tile.matrix), column, 4);
  }
#pragma unroll 1
  for (std::uint32_t first = 0; first < tile.count; first += staged_lines) {
    const auto index_of = [&](int turn) { return first + 4 * turn + lane_index() / 8; };
    const auto sums_of = [&](int turn) {
      return quad_at(staged + (index_of(turn) - first) * sum_pitch + row % group_rows);
    };
    Line lines[turns];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      lines[turn] = line_of(product, tile, min(index_of(turn), tile.count - 1));
    }
    __syncwarp();
#pragma unroll
    for (int from = 0; from < Lines; from += staged_lines) {
      if (from != first) continue;
#pragma unroll
      for (int i = 0; i < staged_lines / 4; ++i) {
        const std::uint32_t* words = sums[i % 2] + from / 2 + i / 2 * 4;
        leave_sums(staged + i / 2 * 8 * sum_pitch + i % 2 * 16,
                   {{__uint_as_float(words[0]), __uint_as_float(words[1]),
                     __uint_as_float(words[2]), __uint_as_float(words[3])}},
                   8);
      }
    }
    __syncwarp();
    unsigned left = 0;  // A bit for each turn that needs the whole formula.
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const Quad<f32> quad = sums_of(turn);
      Quad<f32> y = bias;
      accumulate(y, quad, product.alpha);
      if (index_of(turn) >= tile.count) continue;
      if (job.slot != nullptr) {
        store_aligned(job.slot + index_of(turn) * job_rows + row, quad);
      } else if (is_simple && has_column && are_finite(quad)) {
        store_quad(lines[turn].in(product.d, column), product.d.dtype, y);
      } else {
        left |= 1U << turn;
      }
    }
#pragma unroll 1
    for (; left != 0; left &= left - 1) {
      const int turn = __ffs(static_cast<int>(left)) - 1;
      finish(product, line_of(product, tile, index_of(turn)), tile.matrix, column, sums_of(turn));
    }
  }
}

template <int Lines>
CUBEDOCK_DEVICE void multiply_many_rows(const WgmmaArguments& arguments) {
  extern __shared__ __align__(1024) std::byte shared[];
  const Product& product = arguments.product;
  const SharedAddress base = shared_address(shared);
  Ring panels{base, base + ring_barriers_size, Lines * panel_line_size, arguments.panel_stages};
  Ring chunks{base + ring_barriers_size / 2, panels.end(), job_groups * product.chunk_size,
              arguments.chunk_stages};
  const unsigned plane = hopper::plane_index();
  if (plane == 0) panels.initialize();
  if (plane == 1) chunks.initialize();
  hopper::publish_barriers(false);
  // `gather` let this kernel start only once all before it had finished, so the weights are ready.
  if (plane != job_groups || product.experts.data != nullptr) wait_for_earlier_kernels();

  if (plane >= job_groups) {
    if constexpr (hands_over_registers(Lines)) hopper::shrink_registers_to<40>();
    if (plane == job_groups) load_chunks(arguments, chunks);
    if (plane == job_groups + 1) load_panels(arguments, panels);
  } else {
    if constexpr (hands_over_registers(Lines)) hopper::grow_registers_to<232>();
    f32* staged = &hopper::shared_at<f32>(chunks.end()) + plane * staged_lines * sum_pitch;
    Jobs{arguments}.for_each([&](const Job& job) CUBEDOCK_INLINED {
      Accumulators<Lines> sums[2]{};
      hopper::pin(sums[0]);
      hopper::pin(sums[1]);
      if (job.first_chunk != job.end_chunk) {
        visit_types(product, [&]<class Format, class Number>(Format, Number) CUBEDOCK_INLINED {
          if constexpr (has_tile(Lines, Format::number, std::is_same_v<Number, f16>)) {
            multiply<Lines, Format, Number>(product, job, plane, panels, chunks, sums);
            hopper::pin(sums[0]);
            hopper::pin(sums[1]);
          }
        });
      }
      store<Lines>(product, job, plane, staged, sums);
    });
  }
}

}  // namespace cubedock::gpu::quantized

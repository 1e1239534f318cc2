// Products of many lines on Hopper. Some planes load panels of x and chunks of the weights, each
// into a ring. The eight planes of two warpgroups each expand one group into registers, and one
// warpgroup multiplies while the other expands.
#pragma once

#include "kernels/quantized/feed.cuh"
#include "kernels/quantized/store.cuh"

namespace cubedock::gpu::quantized {

using hopper::Accumulators;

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

/// Adds to the sums of the first `Width` lines. No `wgmma` is under way from one turn of a loop to
/// the next, since the assembler would then keep its registers for the whole kernel.
template <int Width, class Format, class Number, int Count>
CUBEDOCK_DEVICE void multiply(const Product& product, const Job& job, unsigned plane, Ring& panels,
                              Ring& chunks, std::uint32_t (&sums)[2][Count]) {
  constexpr Layout layout = Format::layout;
  constexpr bool is_common = Format::number == CUBEDOCK_FORMAT_Q4_K ||
                             Format::number == CUBEDOCK_FORMAT_Q6_K ||
                             Format::number == CUBEDOCK_FORMAT_Q8_0;
  constexpr int unrolled = is_common && std::is_same_v<Number, bf16> ? layout.panels() : 1;
  std::uint32_t chunk = job.first_chunk;
#pragma unroll 1
  do {
    chunks.full().wait(chunks.parity);
    const std::uint32_t address = from_now_on(chunks.stage() + plane * layout.chunk_size());
    const auto depth = static_cast<int>(product.k - chunk * layout.chunk_depth);
    Panel<Format, Number> panel{address, 0, depth};
#pragma unroll unrolled
    for (unsigned number = 0; number < layout.panels(); ++number) {
      Step steps[panel_steps];
#pragma unroll
      for (unsigned step = 0; step < panel_steps; ++step) steps[step] = panel.expand(step);
#pragma unroll
      for (unsigned i = 0; i < 2 * panel_steps; ++i) hopper::pin(steps[i / 2].bands[i % 2].blocks);
      const auto lines = hopper::Descriptor::at(panels.stage());
      const Barrier empty = panels.empty();
      panels.full().wait(panels.parity);
      // `gather_panels` may have written it.
      if constexpr (std::is_same_v<Format, Plain>) hopper::publish_to_copy_engine();
      hopper::begin_multiplies();
#pragma unroll
      for (unsigned i = 0; i < 2 * panel_steps; ++i) {
        multiply_add<Number>(reinterpret_cast<Accumulators<Width>&>(sums[i % 2]),
                             steps[i / 2].bands[i % 2], lines + i / 2 * 2 * step_depth);
      }
      hopper::commit_multiplies();
      panels.advance();
      if (number + 1 < layout.panels()) {
        panel = {address, number + 1, depth};
      } else {
        release(chunks.empty());
        chunks.advance();
      }
      hopper::wait_for_multiplies<0>();
      release(empty);
    }
  } while (++chunk != job.end_chunk);
  hopper::pin(sums[0]);
  hopper::pin(sums[1]);
}

/// Calls `function` with the least width, up to this one, that has room for so many lines.
template <int Width>
CUBEDOCK_DEVICE void visit_width(std::uint32_t count, const auto& function) {
  if constexpr (Width > 2 * width_step) {
    if (count <= Width - width_step) return visit_width<Width - width_step>(count, function);
  }
  function(std::integral_constant<int, Width>{});
}

template <int Lines>
CUBEDOCK_DEVICE void multiply_jobs(const WgmmaArguments& arguments, unsigned plane, Ring panels,
                                   Ring chunks) {
  const Product& product = arguments.product;
  f32* staged = &hopper::shared_at<f32>(chunks.end()) + plane * staged_lines * sum_pitch;
  Jobs{arguments}.for_each([&](const Job& job) CUBEDOCK_INLINED {
    Accumulators<Lines> sums[2]{};
    hopper::pin(sums[0]);
    hopper::pin(sums[1]);
    visit_types(product, [&]<class Format, class Number>(Format, Number) CUBEDOCK_INLINED {
      if constexpr (has_tile(Lines, Format::number, std::is_same_v<Number, f16>)) {
        if (job.first_chunk == job.end_chunk) return;
        visit_width<Lines>(std::is_same_v<Format, Plain> ? job.tile.count : Lines,
                           [&](auto width) CUBEDOCK_INLINED {
                             if constexpr (std::is_same_v<Format, Plain> || width == Lines) {
                               multiply<width, Format, Number>(product, job, plane, panels, chunks,
                                                               sums);
                             }
                           });
      }
    });
    Store<Lines>{product, job, plane, staged, sums}.run();
  });
}

template <int Lines>
CUBEDOCK_DEVICE void multiply_many_rows(const WgmmaArguments& arguments) {
  extern __shared__ __align__(1024) std::byte shared[];
  const Product& product = arguments.product;
  fetch_arguments(arguments);
  const SharedAddress base = shared_address(shared);
  Ring panels{base, base + ring_barriers_size, product.tile_lines * panel_line_size,
              arguments.panel_stages};
  Ring chunks{base + ring_barriers_size / 2, panels.end(), job_groups * product.chunk_size,
              arguments.chunk_stages};
  const unsigned plane = hopper::plane_index();
  const bool gathers = Lines == widest_tile && arguments.panels == nullptr;
  if (plane < job_groups) {
    panels.initialize(plane, gathers ? 32 * gathering_planes : 1);
    chunks.initialize(job_groups - 1 - plane, 1);
  }
  hopper::publish_barriers(false);
  // Without experts, `gather` let this kernel start only once all before it had finished. So but
  // for the panels, all is ready.
  wait_for_experts(product);
  hopper::let_next_kernel_start();

  if (plane >= job_groups) {
    if constexpr (hands_over_registers(Lines)) hopper::shrink_registers_to<40>();
    if (plane == job_groups) {
      load_chunks(arguments, chunks);
    } else if (gathers) {
      gather_panels(arguments, panels, plane - job_groups - 1);
    } else if (plane == job_groups + 1) {
      load_panels(arguments, panels);
    }
  } else {
    if constexpr (hands_over_registers(Lines)) hopper::grow_registers_to<232>();
    multiply_jobs<Lines>(arguments, plane, panels, chunks);
  }
}

}  // namespace cubedock::gpu::quantized

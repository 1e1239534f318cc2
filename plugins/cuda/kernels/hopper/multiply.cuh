// The consumers' walk along K.
#pragma once

#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/scheduler.cuh"
#include "kernels/hopper/values.cuh"
#include "kernels/hopper/wgmma.cuh"

namespace cubedock::gpu::hopper {

/// Starts the multiplies of one stage, for each layer of `sums`.
template <unsigned Kind, class Tile>
__device__ void start_stage(Accumulators<Tile::n>* sums, Descriptor a, Descriptor b, bool add) {
  constexpr unsigned depth = 32;  // Bytes of K in one instruction.
  constexpr unsigned panel_depth = depth / 2 * line_size;
  constexpr bool has_flags = Kind < multiply_tf32;
  constexpr unsigned a_stride = has_flags && (Kind & a_in_panels) != 0 ? panel_depth : depth;
  constexpr unsigned b_stride = has_flags && (Kind & b_in_panels) != 0 ? panel_depth : depth;
  begin_multiplies();
#pragma unroll
  for (unsigned i = 0; i < line_size / depth; ++i) {
#pragma unroll
    for (int layer = 0; layer < Tile::layers; ++layer) {
      wgmma<Kind>(sums[layer], a + (layer * Tile::layer_rows * line_size + i * a_stride),
                  b + i * b_stride, add || i > 0);
    }
  }
  commit_multiplies();
}

/// The instructions that a kernel holds. Choosing among them while it runs costs a uniform branch,
/// and saves a copy of the whole kernel for each type and layout.
template <unsigned First, unsigned... Others>
struct Kinds {
  template <class Body>
  __device__ static void select(unsigned kind, const Body& body) {
    if constexpr (sizeof...(Others) > 0) {
      if (kind != First) return Kinds<Others...>::select(kind, body);
    }
    body(std::integral_constant<unsigned, First>{});
  }
};

/// A warpgroup that multiplies its rows of each stage.
template <class Tile>
class Multiplier {
 public:
  using Sums = Accumulators<Tile::n>;

  __device__ Multiplier(const MatmulArguments& arguments, Ring ring, unsigned plane)
      : arguments_(arguments),
        ring_(ring),
        a_offset_(plane / 4 * group_rows * line_size),
        releaser_(arguments.schedule.team, ring, plane % 4 + 4 * lane()) {}

  /// Sets `sums` to the product over a job's blocks. `look_ahead` runs once, if it can while the
  /// tensor cores are on the last step.
  template <class Writer, class LookAhead>
  __device__ __forceinline__ void multiply(Sums (&sums)[Tile::layers], std::uint32_t blocks,
                                           Writer& writer, const LookAhead& look_ahead) {
    if constexpr (Tile::promotes) {
      select([&](auto kind) { multiply_promoted(kind, sums[0], blocks); });
      look_ahead();
    } else {
      // While the tensor cores are busy, the writer gets rid of what it holds of the job before.
      std::uint32_t block = 0;
#pragma unroll 1
      for (; writer.holds_piece() && block < blocks; ++block) {
        select([&](auto kind) { run_step(kind, sums, block > 0, block > 0); });
        writer.write_held_piece();
      }
      select([&](auto kind) {
#pragma unroll 1
        for (; block < blocks; ++block) run_step(kind, sums, block > 0, block > 0);
      });
      look_ahead();
      drain();
#pragma unroll
      for (Sums& layer : sums) pin(layer);
    }
  }

 private:
  template <class Body>
  __device__ __forceinline__ void select(const Body& body) const {
    Tile::Instructions::select(arguments_.multiply, body);
  }

  /// Tensor cores cut their sums short, so here they only ever sum one block. They work on one set
  /// of registers while the other is added to the total.
  template <class Kind>
  __device__ __forceinline__ void multiply_promoted(Kind kind, Sums& sums, std::uint32_t blocks) {
    constexpr unsigned steps = Kind::value == multiply_e4m3 ? 1 : split_products;
    const auto run_block = [&](Sums& part, bool follows) {
#pragma unroll
      for (unsigned step = 0; step < steps; ++step) {
        run_step(kind, &part, step > 0, follows || step > 0);
      }
    };
    const auto add = [&](Sums& part) {
      pin(part);
      update<float>(sums, [&](float sum, int i) { return sum + from_bits<float>(part[i]); });
      pin(sums);
    };
    Sums even{}, odd{};
    pin(even);
    pin(odd);
    update<float>(sums, [](float, int) { return 0.0F; });
    run_block(even, false);
#pragma unroll 1
    for (; blocks > 2; blocks -= 2) {
      run_block(odd, true);
      add(even);
      run_block(even, true);
      add(odd);
    }
    if (blocks == 2) {
      run_block(odd, true);
      add(even);
      drain();
      add(odd);
    } else {
      drain();
      add(even);
    }
  }

  /// Starts a stage's multiplies. If it `follows` another, waits for that one and releases it.
  template <class Kind>
  __device__ void run_step(Kind, Sums* sums, bool add, bool follows) {
    const Descriptor stage = Descriptor::at(ring_.stage());
    ring_.wait_until_full();
    start_stage<Kind::value, Tile>(sums, stage + a_offset_, stage + arguments_.sources[1].offset,
                                   add);
    wait_for_multiplies<1>();
    if (follows) releaser_.release(in_use_);
    in_use_ = ring_.empty();
    ring_.advance();
  }

  __device__ void drain() const {
    wait_for_multiplies<0>();
    releaser_.release(in_use_);
  }

  const MatmulArguments& arguments_;
  Ring ring_;
  unsigned a_offset_;
  Releaser releaser_;
  Barrier in_use_{};
};

}  // namespace cubedock::gpu::hopper

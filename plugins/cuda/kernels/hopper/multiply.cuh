// The consumers' walk along K.
#pragma once

#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/scheduler.cuh"
#include "kernels/hopper/values.cuh"
#include "kernels/hopper/wgmma.cuh"

namespace cubedock::gpu::hopper {

/// Starts the multiplies of one stage.
template <unsigned Kind, int Count>
__device__ void start_stage(std::uint32_t (&sums)[Count], Descriptor a, Descriptor b, bool add) {
  constexpr unsigned depth = 32;  // Bytes of K in one instruction.
  constexpr unsigned panel_depth = depth / 2 * line_size;
  constexpr bool has_flags = Kind < multiply_tf32;
  constexpr unsigned a_stride = has_flags && (Kind & a_in_panels) != 0 ? panel_depth : depth;
  constexpr unsigned b_stride = has_flags && (Kind & b_in_panels) != 0 ? panel_depth : depth;
  begin_multiplies();
#pragma unroll
  for (unsigned i = 0; i < line_size / depth; ++i) {
    wgmma<Kind>(sums, a + i * a_stride, b + i * b_stride, add || i > 0);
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

/// A warpgroup that multiplies its 64 rows of each stage.
template <class Tile>
class Multiplier {
 public:
  using Sums = Accumulators<Tile::n>;

  __device__ Multiplier(const MatmulArguments& arguments, Ring ring, unsigned plane)
      : arguments_(arguments),
        ring_(ring),
        a_offset_(plane / 4 * group_rows * line_size),
        // Plane r of the warpgroup reports to the producer of rank r.
        reports_(lane() == 0 && plane % 4 < pair_size(arguments.schedule)),
        to_producer_(pair_size(arguments.schedule) == 1
                         ? 0
                         : in_cube(ring.empty().address, plane % 2) - ring.empty().address) {
    if (Tile::promotes && arguments.takes_turns && a_offset_ != 0) asm volatile("bar.arrive 1, 256;");
  }

  /// Sets `sums` to the product over a job's blocks. While the tensor cores are busy with the first
  /// steps, `writer` gets rid of what it holds of the job before.
  template <class Writer>
  __device__ __forceinline__ void multiply(Sums& sums, std::uint32_t blocks, Writer& writer) {
    if constexpr (Tile::promotes) {
      // Tensor cores cut their sums short, so they only ever sum one block.
      Sums part{};
#pragma unroll
      for (std::uint32_t& sum : sums) sum = 0;
      const auto start = [&](auto kind, std::uint32_t) {
        run_step(kind, part, true);
#pragma unroll 1
        for (unsigned step = 1; step < arguments_.schedule.steps_per_block; ++step) {
          run_step(kind, part, false);
        }
      };
      walk(blocks, writer, start, [&] {
        drain(part);
        update<float>(sums, [&](float sum, int i) { return sum + from_bits<float>(part[i]); });
      });
    } else {
      const auto start = [&](auto kind, std::uint32_t block) { run_step(kind, sums, block == 0); };
      walk(blocks, writer, start, [] {});
      drain(sums);
    }
  }

 private:
  template <class Writer, class Start, class Finish>
  __device__ __forceinline__ void walk(std::uint32_t blocks, Writer& writer, const Start& start,
                                       const Finish& finish) {
    std::uint32_t block = 0;
#pragma unroll 1
    for (; writer.holds_piece() && block < blocks; ++block) {
      Tile::Instructions::select(arguments_.multiply, [&](auto kind) { start(kind, block); });
      writer.write_held_piece();
      finish();
    }
    Tile::Instructions::select(arguments_.multiply, [&](auto kind) {
#pragma unroll 1
      for (; block < blocks; ++block) {
        start(kind, block);
        finish();
      }
    });
  }

  /// Starts a stage's multiplies, and releases the stage before once its own have finished.
  template <class Kind>
  __device__ void run_step(Kind, Sums& sums, bool is_first) {
    const Descriptor stage = Descriptor::at(ring_.stage());
    ring_.wait_until_full();
    if (Tile::promotes && arguments_.takes_turns) asm volatile("bar.sync %0, 256;" ::"r"(1 + (a_offset_ != 0)));
    start_stage<Kind::value>(sums, stage + a_offset_, stage + arguments_.sources[1].offset, !is_first);
    if (Tile::promotes && arguments_.takes_turns) asm volatile("bar.arrive %0, 256;" ::"r"(2 - (a_offset_ != 0)));
    if (!Tile::promotes || !is_first) {
      wait_for_multiplies<1>();
      if (!is_first) release(in_use_);
    }
    in_use_ = ring_.empty();
    ring_.advance();
  }

  __device__ void drain(Sums& sums) {
    wait_for_multiplies<0>();
    pin(sums);
    release(in_use_);
  }

  __device__ void release(Barrier empty) const {
    if (reports_) Barrier{empty.address + to_producer_}.arrive();
  }

  const MatmulArguments& arguments_;
  Ring ring_;
  unsigned a_offset_;
  bool reports_;
  std::uint32_t to_producer_;
  Barrier in_use_{};
};

}  // namespace cubedock::gpu::hopper

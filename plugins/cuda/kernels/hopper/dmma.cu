// `dmma`: f64 and f32 on the tensor cores for f64, fed like `wgmma`. Its planes never wait for each
// other, so that one multiplies while another reads or stores.
#include "cuda_hip/kernels/epilogue.cuh"
#include "kernels/hopper/load.cuh"
#include "kernels/hopper/widths.hpp"
#include "kernels/mma_instructions.cuh"

namespace cubedock::gpu::hopper {
namespace {

template <int N>
struct DmmaTile {
  static constexpr int n = N;
  static constexpr bool promotes = false;
};

/// A plane's 32 rows of the tile, and half of its columns.
template <class Input, int N>
class Block {
 public:
  __device__ explicit Block(unsigned plane) : row_(plane % 4 * 32), column_(plane / 4 * (N / 2)) {}

  /// A and B need only agree on the order along K, so a unit takes whole chunks of a line.
  __device__ void multiply(SharedAddress a, SharedAddress b) {
    // Half a line of f32 is as much work as a whole one of f64, and more would spill registers.
#pragma unroll(sizeof(Input) / 4)
    for (unsigned half = 0; half < 2; ++half) {
      Chunk left[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        left[i] = unbundled(chunk_at(a, row_ + 8 * i + lane_group(), half));
#pragma unroll
      for (int j = 0; j < tiles_n; ++j) {
        // In this order of B's lines, a unit's sums are four neighbours in a row.
        const unsigned line = column_ + 16 * j + lane_group() / 2 * 4 + lane_group() % 2;
        const Chunk right[]{chunk_at(b, line, half), chunk_at(b, line + 2, half)};
#pragma unroll
        for (int k = 0; k < Chunk::size; k += 2) {
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            Instruction::multiply(sums_[i % 2][j][i / 2], fragment(left + i % 2 * 2, k),
                                  fragment(right, k), i / 2);
          }
        }
      }
    }
  }

  /// Publishes the sums of one slice of K. The plane that comes last adds all slices in order, and
  /// is told so. `index` numbers the blocks of all tiles.
  __device__ bool sum_slices(const MatmulParameters& p, unsigned index, unsigned slice,
                             unsigned slices) {
    constexpr unsigned pairs = sizeof sums_ / sizeof(double2);
    double2* const first = reinterpret_cast<double2*>(p.partial_sums) +
                           std::uint64_t{index} * slices * pairs * plane_size + lane();
    const auto for_each_pair = [&](unsigned of_slice, const auto& function) {
      double2* const own = first + of_slice * pairs * plane_size;
#pragma unroll
      for (unsigned i = 0; i < pairs; ++i) {
        Quad<f64>& quad = sums_[i / 4 / tiles_n][i / 4 % tiles_n][i / 2 % 2];
        function(own + i * plane_size, quad[i % 2 * 2], quad[i % 2 * 2 + 1]);
      }
    };
    for_each_pair(slice, [](double2* place, f64& x, f64& y) {
      __stcg(place, {x, y});
      x = y = 0;
    });
    fence_device();
    __syncwarp();
    // The count returns to zero with the last arrival.
    const bool is_last = lane() == 0 && atomicInc(p.counters + index, slices - 1) == slices - 1;
    if (!__any_sync(~0U, is_last)) return false;
    fence_device();
#pragma unroll 1
    for (unsigned other = 0; other < slices; ++other) {
      for_each_pair(other, [](const double2* place, f64& x, f64& y) {
        const double2 pair = __ldcg(place);
        x += pair.x;
        y += pair.y;
      });
    }
    return true;
  }

  __device__ void store(const MatmulParameters& p, Position corner) const {
    corner = corner.moved(row_ + lane_group(), column_ + 4 * lane_place());
    const int rows = count_before(p.m, corner.row, 32);
#pragma unroll
    for (int j = 0; j < tiles_n; ++j) {
      const gpu::Position first{corner.batch, corner.row, corner.column + 16U * j};
      const int count = count_before(p.n, first.column, 4);
      store_quads<Input>(p, first, count, [&](const auto& store_quad) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const auto sum = [&](int c) {
            return static_cast<Input>(sums_[i / 2][j][c / 2][i % 2 * 2 + c % 2]);
          };
          if (8 * i < rows && count > 0) store_quad(0, 8 * i, {{sum(0), sum(1), sum(2), sum(3)}});
        }
      });
    }
  }

 private:
  using Instruction = MatrixInstruction<f64>;
  static constexpr int tiles_n = N / 2 / 16;

  struct alignas(chunk_size) Chunk {
    static constexpr int size = chunk_size / sizeof(Input);
    Input values[size];
  };

  /// Units that read together take the even chunks of one line and the odd ones of the next.
  __device__ static Chunk chunk_at(SharedAddress part, unsigned line, unsigned half) {
    return shared_at<Chunk>(part + line * line_size +
                            ((2 * lane_place() + half) ^ line % 8) * chunk_size);
  }

  /// The instruction wants two lines of A interleaved in its registers, and the compiler would move
  /// them there anew for each use. An operation with a zero that it cannot foresee moves them once.
  __device__ static Chunk unbundled(Chunk chunk) {
    if constexpr (std::is_same_v<Input, f64>) {
      const int zero = threadIdx.y;
      for (f64& x : chunk.values) {
        x = __hiloint2double(__double2hiint(x) ^ zero, __double2loint(x) ^ zero);
      }
    }
    return chunk;
  }

  __device__ static Instruction::Fragment fragment(const Chunk* two, int k) {
    return {{{two[0].values[k], two[0].values[k + 1]}, {two[1].values[k], two[1].values[k + 1]}}};
  }

  unsigned row_, column_;
  Quad<f64> sums_[2][tiles_n][2]{};
};

template <class Input, int N>
__device__ __forceinline__ void consume(const DmmaArguments& arguments, Ring ring, unsigned plane) {
  const Schedule& schedule = arguments.schedule;
  wait_for_earlier_kernels();
#pragma unroll 1
  for (std::uint32_t index = blockIdx.x; index < schedule.jobs; index += gridDim.x) {
    const Job job = find_job(schedule, N, index);
    Block<Input, N> block{plane};
#pragma unroll 1
    for (std::uint32_t step = 0; step < job.blocks; ++step, ring.advance()) {
      ring.wait_until_full();
      block.multiply(ring.stage(), ring.stage() + arguments.sources[1].offset);
      // The copy engine's next write must follow these reads.
      publish_to_copy_engine();
      __syncwarp();
      if (lane() == 0) ring.empty().arrive();
    }
    std::uint32_t tile = index;
    schedule.slices.take_from(tile);
    if (schedule.slices.value == 1 || block.sum_slices(arguments.output, tile * dmma_planes + plane,
                                                       job.slice, schedule.slices.value)) {
      block.store(arguments.output, job.corner);
    }
  }
}

template <class Input, int N>
__device__ __forceinline__ void dmma(const DmmaArguments& arguments) {
  extern __shared__ __align__(1024) std::byte shared_memory[];
  const Ring ring{arguments, shared_address(shared_memory)};
  const unsigned plane = plane_index();
  const unsigned operand = plane - dmma_planes;  // It wraps around in a consumer.
  if (is_elected()) {
    if (plane < dmma_planes) ring.initialize(plane, dmma_planes, dmma_planes);
    if (operand < producer_planes) prefetch_maps(arguments, operand);
  }
  publish_barriers(false);

  if (plane >= dmma_planes) {
    shrink_registers_to<24>();
    if (operand < producer_planes && is_elected()) {
      Producer<DmmaTile<N>>{arguments, ring, operand}.run();
    }
  } else {
    grow_registers_to<240>();
    consume<Input, N>(arguments, ring, plane);
  }
}

}  // namespace

#define CUBEDOCK_DEFINE(type, N)                                           \
  extern "C" __global__ void __launch_bounds__(dmma_units, 1)              \
      dmma_##type##_##N(const __grid_constant__ DmmaArguments arguments) { \
    dmma<type, N>(arguments);                                              \
  }
#define CUBEDOCK_DEFINE_BOTH(N) CUBEDOCK_DEFINE(f64, N) CUBEDOCK_DEFINE(f32, N)
CUBEDOCK_DMMA_WIDTHS(CUBEDOCK_DEFINE_BOTH)

}  // namespace cubedock::gpu::hopper

// Attention on the tensor cores of sm_80 and later, with one job for each cube. On Hopper too it is
// the kernel for a few rows, since it starts and ends quickly.
#include "kernels/attention/merge.cuh"
#include "kernels/attention/stage_loader.cuh"

namespace cubedock::gpu::attention {
namespace {

extern __shared__ __align__(128) std::byte shared_memory[];

/// A plane's 16 rows, and its share of each step's keys.
template <class T, MmaShape Shape>
class Plane {
 public:
  CUBEDOCK_DEVICE Plane(const MmaArguments& call, const Job& job) : call_(call), job_(job) {}

  CUBEDOCK_DEVICE void prefetch_queries() const {
    const Row row = job_.row(call_, position_ + lane_index() / 2);
    const int size =
        job_.has(call_, row) ? call_.head_size * (call_.q.dtype == DType::F32 ? 4 : 2) : 0;
#pragma unroll 1
    for (int offset = lane_index() % 2 * cache_line_size; offset < size;
         offset += 2 * cache_line_size) {
      prefetch_line(call_.q.at(row.batch, row.head, row.query) + offset);
    }
  }

  CUBEDOCK_DEVICE void read_queries() {
    call_.q.dtype == DType::F32
        ? read_queries<float2>([](float2 pair) { return pack_pair<T>(pair.x, pair.y); })
        : read_queries<std::uint32_t>([](std::uint32_t pair) { return pair; });
  }

  CUBEDOCK_DEVICE void attend(Step step, std::uint32_t stage) {
    if (!has_rows_) return;
    stage += share_ * keys * pitch;
    // With few keys, two chains of products keep the tensor cores busier than one.
    constexpr int chains = keys == 16 ? 2 : 1;
    alignas(Quad<float>) float products[chains][keys / 2]{};
    auto& scores = products[0];
#pragma unroll
    for (int column = 0; column < Shape.size; column += 16) {
#pragma unroll
      for (int key = 0; key < keys; key += 16) {
        add_product<true>(products[column / 16 % chains] + key / 2, queries_[column / 16],
                          stage + key * pitch + 2 * column);
      }
    }
#pragma unroll
    for (int i = 0; i < (chains - 1) * keys / 2; ++i) scores[i] += products[chains - 1][i];
    float factor = call_.scale;
    if (needs_scoring(call_, step)) {
      factor = score(call_, job_, step, position_, step.key() + share_ * keys, scores);
    }
    const Weighing weighing = softmax_.raise(scores, factor);
    softmax_.weigh<0, keys / 2>(scores, weighing);
    shrink(sums_, weighing);
    std::uint32_t weights[keys / 4];
    round_weights<T>(weights, scores);
    stage += StageLoader<T, Shape>::values_offset;
#pragma unroll
    for (int key = 0; key < keys; key += 16) {
      const std::uint32_t* const own = weights + key / 4;
#pragma unroll
      for (int column = 0; column < Shape.size; column += 16) {
        add_product<false>(sums_ + column / 2, {own[0], own[1], own[2], own[3]},
                           stage + key * pitch + 2 * column);
      }
    }
  }

  /// The whole cluster must call it.
  CUBEDOCK_DEVICE void finish() const {
    if constexpr (Shape.key_planes() == 1) {
      write_rows(call_, job_, position_, sums_, softmax_);
    } else {
      synchronize_cube();  // The planes' results take the stages' place.
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const unsigned position = position_ + lane_group() + 8 * half;
        write_part(call_, result_of(share_, position), job_.has(call_, job_.row(call_, position)),
                   sums_, softmax_, half);
      }
      call_.cluster_size.value == 1 ? synchronize_cube() : synchronize_cluster();
      merge();
      if (call_.cluster_size.value != 1) meet_cluster();  // The others may still read this cube's.
    }
  }

 private:
  using Instruction = MatrixInstruction<T>;
  using Fragment = typename Instruction::Fragment;
  static constexpr int keys = Shape.keys / Shape.key_planes(), pitch = Shape.pitch();

  template <class Pair, class Round>
  CUBEDOCK_DEVICE void read_queries(const Round& round) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Row row = job_.row(call_, position_ + lane_group() + 8 * half);
      const Pair* const line = &as<Pair>(call_.q.at(row.batch, row.head, row.query)) + lane_place();
      const int size = job_.has(call_, row) ? call_.head_size : 0;
#pragma unroll
      for (int column = 0; column < Shape.size; column += 8) {
        queries_[column / 16].blocks[column / 8 % 2 * 2 + half] =
            round(column < size ? line[column / 2] : Pair{});
      }
    }
  }

  /// Adds to eight sums the product with 16 x 16 elements of a stage.
  template <bool IsKeys>
  CUBEDOCK_DEVICE static void add_product(float* sums, const Fragment& left, std::uint32_t tile) {
    const Fragment right = Instruction::template load<IsKeys, pitch>(
        tile + Instruction::lane_offset(true, IsKeys, pitch));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Instruction::multiply(quad_at(sums + 4 * half), left, right, half);
    }
  }

  CUBEDOCK_DEVICE static std::byte* result_of(unsigned share, unsigned position) {
    constexpr unsigned size = part_pitch(Shape.size) * sizeof(float);
    static_assert(Shape.units() / 2 * size <= 2 * Shape.stage_size());
    return shared_memory + MmaShape::header_size + (share * Shape.rows + position) * size;
  }

  /// The planes of the cluster take turns with the slices of its rows.
  CUBEDOCK_DEVICE void merge() const {
    unsigned part = job_.part;
    const unsigned rank = split_off(part, call_.cluster_size), cubes = call_.cluster_size.value;
#pragma unroll 1
    for (unsigned task = plane_ * cubes + rank;; task += Shape.units() / 32 * cubes) {
      unsigned position = task;
      Merger merger{call_, call_.team, split_off(position, call_.slices)};
      const Row row = job_.row(call_, position);
      if (!job_.has(call_, row)) return;
      merger.merge(cubes * Shape.key_planes(), [&](unsigned source) {
        const float* const own = &as<float>(result_of(source % Shape.key_planes(), position));
        return in_cluster_peer(own, min(source / Shape.key_planes(), cubes - 1));
      });
      call_.stored_parts == 1 ? merger.write_result(row)
                              : merger.write_part(stored_part(call_, row, part));
    }
  }

  const MmaArguments& call_;
  const Job& job_;
  unsigned plane_ = __shfl_sync(all_lanes, threadIdx.x / 32, 0);
  unsigned position_ = plane_ / Shape.key_planes() * 16, share_ = plane_ % Shape.key_planes();
  bool has_rows_ = job_.has(call_, job_.row(call_, position_));
  Fragment queries_[Shape.size / 16];
  alignas(Quad<float>) float sums_[Shape.size / 2]{};
  Softmax softmax_;
};

template <class T, MmaShape Shape>
CUBEDOCK_DEVICE void attend(const MmaArguments& call) {
  Job job = find_job(call, blockIdx.x);
  const StageLoader<T, Shape> loader{call, job};
  if (call.prefetched_steps != 0) {
    const auto [begin, end] = Walk<Shape.keys>{call, job}.keys();
    loader.prefetch(begin,
                    min(min(end, call.capacity), begin + call.prefetched_steps * Shape.keys));
  }
  Plane<T, Shape> plane{call, job};
  plane.prefetch_queries();
  if (call.lengths.data != nullptr) {
    wait_for_earlier_kernels();
    job.length = length_of(call, job.first.batch);
  }
  Walk<Shape.keys> walk{call, job};
  wait_for_earlier_kernels();

  Step* const steps = &as<Step>(shared_memory);
  const auto stage_at = [](unsigned index) {
    return shared_address(shared_memory) + MmaShape::header_size + index * Shape.stage_size();
  };
  // The first turns only fill the ring. Each later one refills the stage that the one before read.
  unsigned filled = 0;
#pragma unroll 1
  for (unsigned turn = 1;; ++turn) {
    const unsigned read = filled + 1 == call.stages ? 0 : filled + 1;
    const bool only_fills = turn < call.stages;
    const Step later = walk.next(call, job);
    if (!only_fills) {
      wait_for_copies<0, MmaShape::max_stages - 2>(call.stages - 2);
      synchronize_cube();
    }
    if (threadIdx.x == 0) steps[filled] = later;
    const Step step = only_fills ? Step{} : steps[read];
    if (!later.is(Step::IsEnd)) loader.load(stage_at(filled), later.key());
    commit_copies();
    filled = read;
    if (only_fills) {
      if (turn == 1) plane.read_queries();
      continue;
    }
    if (step.is(Step::IsEnd)) break;
    plane.attend(step, stage_at(read));
  }
  plane.finish();
}

}  // namespace

#define CUBEDOCK_DEFINE_KERNEL(T, SIZE, KEYS, ROWS)                                       \
  CUBEDOCK_KERNEL((MmaShape{SIZE, KEYS, ROWS}.units()), SIZE == 64 || ROWS < 128 ? 2 : 1) \
  mma_##T##_##SIZE##_##ROWS(CUBEDOCK_BY_VALUE MmaArguments call) {                        \
    attend<T, MmaShape{SIZE, KEYS, ROWS}>(call);                                          \
  }
#define CUBEDOCK_DEFINE_KERNELS(...) \
  CUBEDOCK_DEFINE_KERNEL(f16, __VA_ARGS__) CUBEDOCK_DEFINE_KERNEL(bf16, __VA_ARGS__)
CUBEDOCK_ATTENTION_MMA_SHAPES(CUBEDOCK_DEFINE_KERNELS)

}  // namespace cubedock::gpu::attention

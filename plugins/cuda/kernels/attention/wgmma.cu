// Attention on Hopper. A cube stays on its multiprocessor for job after job. One plane loads, and
// up to three warpgroups take 64 rows each.
//
// A warpgroup starts the products of a step's keys together with those of the values of the step
// before, and works on the softmax while the second run. The groups take turns to start, so the
// matrix units have one's products during another's softmax. None of that stops between jobs.
#include "kernels/attention/producer.cuh"
#include "kernels/attention/result.cuh"
#include "kernels/hopper/wgmma.cuh"

#include <algorithm>

namespace cubedock::gpu::attention {
namespace {

using hopper::Accumulators;
using hopper::Descriptor;

// clang-format off
#define CUBEDOCK_ISSUE_FROM_REGISTERS(N, TYPE, A, B, ADD)                                  \
  asm volatile("{ .reg .pred add; setp.ne.u32 add, " ADD ", 0;\n"                          \
               "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPE "." TYPE " {"        \
               CUBEDOCK_NAMES_##N "}, {" A "}, " B ", add, 1, 1, 1; }"                     \
               : CUBEDOCK_WORDS_##N                                                        \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "r"(add))

#define CUBEDOCK_DEFINE_FROM_REGISTERS(N, A, B, ADD)                                       \
  template <class T>                                                                       \
  CUBEDOCK_DEVICE void wgmma_from_registers(Accumulators<N>& d, const std::uint32_t* a,    \
                                            Descriptor b, int add) {                       \
    if constexpr (std::is_same_v<T, f16>) {                                                \
      CUBEDOCK_ISSUE_FROM_REGISTERS(N, "f16", A, B, ADD);                                  \
    } else {                                                                               \
      CUBEDOCK_ISSUE_FROM_REGISTERS(N, "bf16", A, B, ADD);                                 \
    }                                                                                      \
  }
CUBEDOCK_DEFINE_FROM_REGISTERS(64, "%32, %33, %34, %35", "%36", "%37")
CUBEDOCK_DEFINE_FROM_REGISTERS(96, "%48, %49, %50, %51", "%52", "%53")
CUBEDOCK_DEFINE_FROM_REGISTERS(128, "%64, %65, %66, %67", "%68", "%69")
CUBEDOCK_DEFINE_FROM_REGISTERS(256, "%128, %129, %130, %131", "%132", "%133")
// clang-format on

template <int Count>
CUBEDOCK_DEVICE auto& words_of(float (&sums)[Count]) {
  return reinterpret_cast<Accumulators<2 * Count>&>(sums);
}

template <class T, WgmmaShape Shape>
class Consumer {
 public:
  CUBEDOCK_DEVICE Consumer(const WgmmaArguments& call, unsigned plane)
      : call_(call), plane_(plane), group_(plane / 4) {}

  CUBEDOCK_DEVICE void run() {
    if (group_ + 1 == call_.groups) pass_turn();
    hopper::wait_for_earlier_kernels();
    step_ = await_step(stage_);
#pragma unroll 1
    for (;;) {
      const bool ends_job = step_.is(Step::StartsJob) && job_ != no_job;
      const bool is_end = step_.is(Step::IsEnd);
      const Softmax finished = softmax_;
      if (is_end) {
        await_turn();
        hopper::begin_multiplies();
        multiply_values();
        pass_turn();
        await_values();
        ++job_;
      } else {
        take_step<false>();
      }
      if (ends_job) write_rows(call_, job_of(job_ - 1), position(), sums_, finished);
      if (is_end) return;
      // With so few planes to a scheduler nothing hides a jump, so most steps get a loop with none.
#pragma unroll 1
      while (!step_.is(Step::StartsJob) && !needs_scoring(call_, step_)) take_step<true>();
    }
  }

 private:
  static constexpr unsigned depth = 16;  ///< Of one instruction
  /// The weights that there is time for while the values are multiplied. The work that must wait
  /// for those products hides under the exponentials of the rest.
  static constexpr int early_weights =
      std::min(Shape.keys / 2 - 8, (Shape.size - 48) * Shape.keys / 320 / 4 * 4);
  static constexpr unsigned no_job = ~0U;

  /// The very first multiplies whatever is there for values, and the next overwrites that.
  template <bool IsPlain>
  CUBEDOCK_DEVICE void take_step() {
    const bool has_values = IsPlain || job_ != no_job;
    const bool starts_job = !IsPlain && step_.is(Step::StartsJob);
    job_ += starts_job;
    await_turn();
    hopper::begin_multiplies();
    multiply_keys();
    multiply_values();
    pass_turn();
    hopper::wait_for_multiplies<1>();
    hopper::pin(words_of(scores_));
    release(stage_.empty(Keys), true);

    float factor = call_.scale;
    if (!IsPlain && needs_scoring(call_, step_)) {
      factor = score(call_, job_of(job_), step_, position(), step_.key(), scores_);
    }
    if (starts_job) softmax_ = {};
    Weighing weighing = softmax_.raise(scores_, factor);
    softmax_.weigh<0, early_weights>(scores_, weighing);
    hopper::pin(words_of(scores_));
    // Here its loop also keeps ptxas from moving the next wait above the exponentials.
    const Stage next = stage_.next(call_);
    step_ = await_step(next);
    await_values();
    release(before_.empty(Values), has_values);

    softmax_.weigh<early_weights, Shape.keys / 2>(scores_, weighing);
    round_weights<T>(weights_, scores_);
    // A job's first step leaves the sums of the one before to be written.
    if (starts_job) weighing.kept[0] = weighing.kept[1] = 1;
    shrink(sums_, weighing);
    hopper::pin(words_of(sums_));
    hopper::pin(weights_);
    stage_.full(Values).wait(stage_.parity);
    adds_ = !starts_job;
    before_ = std::exchange(stage_, next);
  }

  CUBEDOCK_DEVICE void await_values() {
    hopper::wait_for_multiplies<0>();
    hopper::pin(words_of(sums_));
    hopper::pin(weights_);
  }
  CUBEDOCK_DEVICE static const Job& job_of(unsigned number) {
    return ledger().jobs[number % Ledger::job_count];
  }
  [[nodiscard]] CUBEDOCK_DEVICE unsigned position() const { return plane_ * hopper::plane_rows; }

  CUBEDOCK_DEVICE static Step await_step(Stage stage) {
    stage.full(Keys).wait(stage.parity);
    return {__shfl_sync(all_lanes, ledger().steps[stage.index].bits, 0)};
  }
  CUBEDOCK_DEVICE static void release(Barrier empty, bool was_full) {
    if (was_full && lane_index() == 0) empty.arrive();
  }

  // Each group has a named barrier, at which it meets the group before.
  CUBEDOCK_DEVICE void await_turn() const {
    if (call_.groups > 1) asm volatile("bar.sync %0, 256;" ::"r"(1 + group_) : "memory");
  }
  CUBEDOCK_DEVICE void pass_turn() const {
    const unsigned next = group_ + 1 == call_.groups ? 0 : group_ + 1;
    if (call_.groups > 1) asm volatile("bar.arrive %0, 256;" ::"r"(1 + next) : "memory");
  }

  CUBEDOCK_DEVICE void multiply_keys() {
    constexpr unsigned kind = std::is_same_v<T, f16> ? hopper::multiply_f16 : hopper::multiply_bf16;
    const Descriptor queries = Descriptor::at(queries_of<Shape>(call_, job_) +
                                              group_ * hopper::group_rows * hopper::line_size);
    const Descriptor keys = Descriptor::at(tile_of<Shape>(call_, stage_, Keys));
#pragma unroll
    for (unsigned column = 0; column < Shape.size; column += depth) {
      const unsigned panel = column / hopper::panel_side;
      const unsigned offset = column % hopper::panel_side * sizeof(T);
      hopper::wgmma<kind>(words_of(scores_), queries + (panel * Shape.query_panel_size() + offset),
                          keys + (panel * Shape.step_panel_size() + offset), column > 0);
    }
    hopper::commit_multiplies();
  }

  CUBEDOCK_DEVICE void multiply_values() {
    const SharedAddress tile = tile_of<Shape>(call_, before_, Values);
    const Descriptor values{(tile & 0x3ffff) >> 4 | (Shape.step_panel_size() >> 4) << 16};
#pragma unroll
    for (unsigned key = 0; key < Shape.keys; key += depth) {
      wgmma_from_registers<T>(words_of(sums_), weights_ + key / 4, values + key * hopper::line_size,
                              adds_ || key > 0);
    }
    hopper::commit_multiplies();
  }

  const WgmmaArguments& call_;
  unsigned plane_, group_;
  unsigned job_ = no_job;
  Step step_;
  Stage stage_, before_;
  bool adds_ = false;  ///< Whether the sums are of the same job as the weights
  Softmax softmax_;
  float scores_[Shape.keys / 2]{};
  std::uint32_t weights_[Shape.keys / 4]{};
  float sums_[Shape.size / 2]{};
};

template <class T, WgmmaShape Shape>
CUBEDOCK_DEVICE void attend(const WgmmaArguments& call) {
  const unsigned plane = hopper::plane_index(), consumer_planes = 4 * call.groups;
  if (threadIdx.x < call.stages) {
    for (const Cache cache : {Keys, Values}) {
      Stage{threadIdx.x}.full(cache).initialize(1);
      Stage{threadIdx.x}.empty(cache).initialize(consumer_planes);
    }
    if (threadIdx.x == 0) barrier(ledger().landed).initialize(1);
  }
  hopper::publish_barriers(false);

  if (plane >= consumer_planes) {
    hopper::shrink_registers_to<Shape.groups == 2 ? 40 : 32>();
    if (plane == consumer_planes) Producer<Shape>{call}.run();
  } else {
    hopper::grow_registers_to<Shape.groups == 2 ? 232 : 160>();
    Consumer<T, Shape>{call, plane}.run();
  }
}

}  // namespace

#define CUBEDOCK_DEFINE_KERNEL(T, SIZE, KEYS, GROUPS)                  \
  CUBEDOCK_KERNEL((GROUPS + 1) * hopper::group_size, 1)                \
  wgmma_##T##_##SIZE##_##KEYS(CUBEDOCK_BY_VALUE WgmmaArguments call) { \
    attend<T, WgmmaShape{SIZE, KEYS, GROUPS}>(call);                   \
  }
#define CUBEDOCK_DEFINE_KERNELS(...) \
  CUBEDOCK_DEFINE_KERNEL(f16, __VA_ARGS__) CUBEDOCK_DEFINE_KERNEL(bf16, __VA_ARGS__)
CUBEDOCK_ATTENTION_WGMMA_SHAPES(CUBEDOCK_DEFINE_KERNELS)

}  // namespace cubedock::gpu::attention

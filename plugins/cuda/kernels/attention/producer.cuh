// The plane that takes a cube's jobs, and has the copy engine load their steps.
#pragma once

#include "kernels/attention/pipeline.cuh"

namespace cubedock::gpu::attention {

/// Loads a box of a tensor with four axes.
CUBEDOCK_DEVICE void load_box(SharedAddress destination, const CUtensorMap& map, int4 corner,
                              Barrier arrival, std::uint64_t cache_policy) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(destination),
      "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(arrival.address),
      "l"(cache_policy)
      : "memory");
}

CUBEDOCK_DEVICE void prefetch_box(const CUtensorMap& map, int4 corner) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map),
               "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w));
}

template <WgmmaShape Shape>
class Producer {
 public:
  CUBEDOCK_DEVICE explicit Producer(const WgmmaArguments& call) : call_(call) {}

  /// The consumers multiply a step's keys together with the values of the step before, even where
  /// that is another job's. So they are loaded in that order.
  CUBEDOCK_DEVICE void run() {
    Job job = find_job(call_, blockIdx.x);
    prefetch(job);
    Source before{};
#pragma unroll 1
    for (unsigned index = blockIdx.x; index < call_.schedule.jobs; ++jobs_) {
      if (call_.lengths.data != nullptr) {
        wait_for_earlier_kernels();
        job.length = length_of(call_, job.first.batch);
      }
      Walk<Shape.keys> walk{call_, job};
      Source source{job.first.batch, job.kv_head(call_), job.length};
      if (jobs_ == 0) wait_for_earlier_kernels();
      Step step = walk.next(call_, job);
      // A job that sees nothing still has zeros to write, so it gets a step past the last key.
      if (step.is(Step::IsEnd)) step.bits = (call_.capacity + 15 & ~15) | Step::AtEdge;
      step.bits |= Step::StartsJob;
#pragma unroll 1
      do {
        source.key = step.key();
        load_keys(job, step, source);
        if (jobs_ > 0 || !step.is(Step::StartsJob)) load_values(before);
        before = source;
        stage_ = stage_.next(call_);
        step = walk.next(call_, job);
      } while (!step.is(Step::IsEnd));
      index = take_job(index);
      if (index < call_.schedule.jobs) job = find_job(call_, index);
    }
    load_values(before);
    stage_.empty(Keys).wait(stage_.parity ^ 1);
    if (hopper::is_elected()) announce({Step::IsEnd | Step::StartsJob}, 0);
  }

 private:
  /// Where a step's keys and values come from.
  struct Source {
    unsigned batch, head;
    int length, key;
  };

  /// Each job is followed by one call, so the count comes round to 0 with the last.
  CUBEDOCK_DEVICE unsigned take_job(unsigned index) const {
    if (call_.counter == nullptr) return index + gridDim.x;
    const unsigned taken =
        lane_index() == 0 ? atomicInc(call_.counter, call_.schedule.jobs - 1) : 0;
    return gridDim.x + __shfl_sync(all_lanes, taken, 0);
  }

  CUBEDOCK_DEVICE void prefetch(const Job& first) const {
    if (!hopper::is_elected()) return;
    for (const CUtensorMap* map : {&call_.q_map, &call_.k_map, &call_.v_map}) {
      hopper::prefetch_map(*map);
    }
    if (call_.prefetched_steps == 0) return;
    const KeyRange keys = Walk<Shape.keys>{call_, first}.keys();
    const int end = min(keys.end, keys.begin + call_.prefetched_steps * Shape.keys);
#pragma unroll 1
    for (unsigned panel = 0; panel < Shape.panels(); ++panel) {
      const int column = panel * hopper::panel_side;
      prefetch_box(call_.q_map, query_corner(first, column));
#pragma unroll 1
      for (int key = keys.begin; key < end; key += Shape.keys) {
        const int4 corner = make_int4(column, key, first.kv_head(call_), first.first.batch);
        prefetch_box(call_.k_map, corner);
        prefetch_box(call_.v_map, corner);
      }
    }
  }

  CUBEDOCK_DEVICE static int4 query_corner(const Job& own, int column) {
    return make_int4(column, own.first.head, own.first.query, own.first.batch);
  }

  /// For one lane.
  CUBEDOCK_DEVICE void announce(Step step, unsigned bytes) const {
    ledger().steps[stage_.index] = step;
    stage_.full(Keys).arrive_expecting(bytes);
  }

  /// A job's queries arrive with its first keys.
  CUBEDOCK_DEVICE void load_keys(const Job& job, Step step, const Source& source) const {
    const unsigned rows = call_.schedule.tile_heads.value * call_.schedule.tile_queries;
    const unsigned queries_size = Shape.panels() * rows * hopper::line_size;
    stage_.empty(Keys).wait(stage_.parity ^ 1);
    load_step(source, stage_, Keys, stage_.full(Keys), [&] {
      if (step.is(Step::StartsJob)) ledger().jobs[jobs_ % Ledger::job_count] = job;
      announce(step, Shape.step_size() + step.is(Step::StartsJob) * queries_size);
    });
    if (!step.is(Step::StartsJob)) return;

    // Each job has a step, so the last reader of this room was at least so many steps ago.
    if (jobs_ >= call_.query_stages) {
      Stage read = stage_.previous(call_);
      if (call_.query_stages == 2) read = read.previous(call_);
      read.empty(Keys).wait(read.parity);
    }
    if (!hopper::is_elected()) return;
#pragma unroll
    for (unsigned panel = 0; panel < Shape.panels(); ++panel) {
      load_box(queries_of<Shape>(call_, jobs_) + panel * Shape.query_panel_size(), call_.q_map,
               query_corner(job, panel * hopper::panel_side), stage_.full(Keys),
               hopper::evict_first);
    }
  }

  /// What lies past a sequence's length may be anything, and a weight of 0 would not hide a NaN.
  CUBEDOCK_DEVICE void load_values(const Source& source) {
    const Stage stage = stage_.previous(call_);
    const unsigned count = source.length - source.key;
    const bool has_tail = source.length < call_.capacity && count < Shape.keys;
    const Barrier arrival = has_tail ? barrier(ledger().landed) : stage.full(Values);
    stage.empty(Values).wait(stage.parity ^ 1);
    load_step(source, stage, Values, arrival, [&] { arrival.arrive_expecting(Shape.step_size()); });
    if (!has_tail) return;

    arrival.wait(landed_parity_);
    landed_parity_ ^= 1;
#pragma unroll 1
    for (unsigned at = count * hopper::line_size + lane_index() * sizeof(uint4);
         at < Shape.step_panel_size(); at += 32 * sizeof(uint4)) {
#pragma unroll
      for (unsigned panel = 0; panel < Shape.panels(); ++panel) {
        hopper::shared_at<uint4>(tile_of<Shape>(call_, stage, Values) +
                                 panel * Shape.step_panel_size() + at) = {};
      }
    }
    hopper::publish_to_copy_engine();
    __syncwarp();
    if (hopper::is_elected()) stage.full(Values).arrive_expecting(0);
  }

  /// One lane calls `arrive`. With pages, each lane takes a box of keys. One that has no page lies
  /// outside the tensor, and so is zeros.
  template <class Arrive>
  CUBEDOCK_DEVICE void load_step(const Source& source, Stage stage, Cache cache, Barrier arrival,
                                 const Arrive& arrive) const {
    const auto load = [&](unsigned line, Slot slot) {
      const SharedAddress box = tile_of<Shape>(call_, stage, cache) + line * hopper::line_size;
#pragma unroll
      for (unsigned panel = 0; panel < Shape.panels(); ++panel) {
        load_box(box + panel * Shape.step_panel_size(), cache == Keys ? call_.k_map : call_.v_map,
                 make_int4(panel * hopper::panel_side, slot.position, source.head, slot.page),
                 arrival, call_.cache_policy);
      }
    };
    if (call_.table.data != nullptr) {
      if (hopper::is_elected()) arrive();
      const unsigned line = lane_index() * call_.box_keys;
      if (line < Shape.keys) {
        load(line, find_slot(call_, source.batch, source.length, source.key + line));
      }
    } else if (hopper::is_elected()) {
      arrive();
      load(0, {static_cast<int>(source.batch), static_cast<unsigned>(source.key)});
    }
    __syncwarp();
  }

  const WgmmaArguments& call_;
  Stage stage_;
  unsigned jobs_ = 0;  ///< Those that are wholly announced
  unsigned landed_parity_ = 0;
};

}  // namespace cubedock::gpu::attention

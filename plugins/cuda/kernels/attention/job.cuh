// A job's rows, and its walk over the keys that they see.
#pragma once

#include "kernels/attention/operands.cuh"

#include <utility>

namespace cubedock::gpu::attention {

struct Row {
  unsigned batch, head;
  int query;
};

struct KeyRange {
  int begin, end;
};

/// The keys that a query may see. It may be one past the last query.
CUBEDOCK_DEVICE KeyRange range_of(const Arguments& call, int length, int query) {
  const int own = length - call.queries + query;
  return {min(max(own - call.behind, 0), length), min(max(own + call.ahead + 1, 0), length)};
}

struct alignas(16) Job {
  Row first;
  int length;
  unsigned part;

  [[nodiscard]] CUBEDOCK_DEVICE Row row(const Arguments& call, unsigned position) const {
    const unsigned head = split_off(position, call.schedule.tile_heads);
    return {first.batch, first.head + head, first.query + static_cast<int>(position)};
  }
  [[nodiscard]] CUBEDOCK_DEVICE int query_end(const Arguments& call) const {
    return min(first.query + call.schedule.tile_queries, call.queries);
  }
  /// A tile's last positions may be spare.
  [[nodiscard]] CUBEDOCK_DEVICE bool has(const Arguments& call, const Row& own) const {
    return own.query < query_end(call);
  }
  [[nodiscard]] CUBEDOCK_DEVICE unsigned kv_head(const Arguments& call) const {
    return quotient(first.head, call.group);
  }
};

/// It reads no memory, and so takes the sequence to fill its cache.
CUBEDOCK_DEVICE Job find_job(const Arguments& call, unsigned index) {
  const Schedule& schedule = call.schedule;
  const unsigned part = split_off(index, schedule.parts);
  unsigned tile = split_off(index, schedule.section_tiles);
  unsigned strip = index * schedule.section_strips.value +
                   split_off(tile, index == schedule.last_section ? schedule.last_section_strips
                                                                  : schedule.section_strips);
  const unsigned head = split_off(strip, schedule.head_tiles) * schedule.tile_heads.value;
  const int query = static_cast<int>(schedule.query_tiles - 1 - tile) * schedule.tile_queries;
  return {{strip, head, query}, call.capacity, part};
}

/// The first key of a step, which is a multiple of 16, and what is special about the step.
struct Step {
  enum Flag : unsigned {
    AtEdge = 1,  ///< Some key is out of some row's range.
    Masked = 2,  ///< The mask must be read.
    StartsJob = 4,
    IsEnd = 8,  ///< It is no step at all.
  };
  unsigned bits;

  [[nodiscard]] CUBEDOCK_DEVICE int key() const { return static_cast<int>(bits & ~15U); }
  [[nodiscard]] CUBEDOCK_DEVICE bool is(unsigned flags) const { return (bits & flags) != 0; }
};

/// What a unit has found among some elements of the mask.
struct Sighting {
  bool shows = false, changes = false;

  CUBEDOCK_DEVICE void add(float addend) {
    shows |= addend != hidden;
    changes |= addend != 0;
  }
  CUBEDOCK_DEVICE static Cover cover(bool any_shows, bool any_changes) {
    return !any_shows ? Cover::All : any_changes ? Cover::Some : Cover::Nothing;
  }
};

/// The steps of `Keys` keys in which some row of a job sees one. What is cut into parts is what is
/// in range, so a short sequence in a long cache has even parts too.
template <int Keys>
class Walk {
 public:
  CUBEDOCK_DEVICE Walk(const Arguments& call, const Job& job) {
    const KeyRange first = range_of(call, job.length, job.first.query);
    const KeyRange last = range_of(call, job.length, job.query_end(call) - 1);
    const unsigned begin = unsigned(first.begin) / Keys;
    const unsigned count = unsigned(last.end + Keys - 1) / Keys - begin;
    key_ = Keys * (begin + quotient(count * job.part, call.schedule.parts));
    end_ = Keys * (begin + quotient(count * (job.part + 1), call.schedule.parts));
    common_ = {last.begin, first.end};
  }

  /// Those that are left, with any that the mask hides.
  [[nodiscard]] CUBEDOCK_DEVICE KeyRange keys() const { return {key_, end_}; }

  /// The whole plane must call it.
  CUBEDOCK_DEVICE Step next(const Arguments& call, const Job& job) {
    Cover cover = Cover::Nothing;
    if (call.mask.data != nullptr) {
      cover = call.survey.data != nullptr  ? skip_by_survey(call, job)
              : call.mask.head_stride == 0 ? skip_by_mask(call, job)
                                           : Cover::Some;
    }
    const bool is_at_edge = key_ < common_.begin || key_ + Keys > common_.end;
    const Step step{key_ | is_at_edge * Step::AtEdge | (cover == Cover::Some) * Step::Masked};
    return std::exchange(key_, key_ + Keys) < end_ ? step : Step{Step::IsEnd};
  }

 private:
  /// For the few queries of a call that has no survey.
  CUBEDOCK_DEVICE Cover skip_by_mask(const Arguments& call, const Job& job) {
#pragma unroll 1
    for (; key_ < end_; key_ += Keys) {
      Sighting seen;
#pragma unroll 1
      for (int query = job.first.query; query < job.query_end(call); ++query) {
        with_elements(call.mask.at(job.first.batch, 0, query), call.mask.dtype, [&](auto* line) {
          const int last = min(key_ + Keys, call.capacity) - 1;
#pragma unroll
          for (int first = 0; first < Keys; first += 32) {
            seen.add(addend_of(line[min(key_ + first + static_cast<int>(lane_index()), last)]));
          }
        });
      }
      const Cover cover =
          Sighting::cover(__any_sync(all_lanes, seen.shows), __any_sync(all_lanes, seen.changes));
      if (cover != Cover::All) return cover;
    }
    return Cover::All;
  }

  CUBEDOCK_DEVICE Cover skip_by_survey(const Arguments& call, const Job& job) {
    const auto* covers = &as<const Cover>(
        call.survey.at(job.first.batch, quotient(job.first.head, call.schedule.tile_heads),
                       job.first.query / call.schedule.tile_queries));
#pragma unroll 1
    for (;; key_ += 32 * Keys) {
      const int own = key_ + Keys * static_cast<int>(lane_index());
      const Cover cover = own < end_ ? covers[unsigned(own) / Keys] : Cover::Nothing;
      const int found = __ffs(__ballot_sync(all_lanes, cover != Cover::All)) - 1;
      if (found < 0) continue;
      key_ += found * Keys;
      return static_cast<Cover>(__shfl_sync(all_lanes, static_cast<int>(cover), found));
    }
  }

  int key_, end_;
  KeyRange common_;  ///< What is in the range of every row
};

}  // namespace cubedock::gpu::attention

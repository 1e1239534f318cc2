// Each part's sums count by how its top compares with the highest. They are added in a fixed order.
#pragma once

#include "kernels/attention/result.cuh"

namespace cubedock::gpu::attention {

/// One plane's merging of some columns of a row. Each `team` lanes share four of them.
class Merger {
 public:
  CUBEDOCK_DEVICE Merger(const Arguments& call, unsigned team, unsigned slice)
      : call_(call),
        team_(team),
        width_(width_of(team)),
        first_(4 * width_ * slice),
        column_(first_ + 4 * (lane_index() & (width_ - 1))) {}

  /// `line_of(part)` gives where a part's result lies.
  template <class LineOf>
  CUBEDOCK_DEVICE void merge(unsigned parts, const LineOf& line_of) {
    const int column = column_ < call_.value_size ? column_ : 0;
#pragma unroll 1
    for (unsigned first = lane_index() * team_ / 32; first < parts;
         first += team_ * parts_of_lane) {
      float2 softmaxes[parts_of_lane];
      Quad<float> sums[parts_of_lane];
      float top = top_;
#pragma unroll
      for (unsigned i = 0; i < parts_of_lane; ++i) {
        const float* const line = line_of(first + i * team_);
        const bool exists = first + i * team_ < parts;
        softmaxes[i] = {lowest, 0};
        sums[i] = {};
        load_if(exists, line + call_.value_size, line + column, softmaxes[i], sums[i]);
      }
#pragma unroll
      for (const float2& softmax : softmaxes) top = fmaxf(top, softmax.x);
      raise(top);
#pragma unroll
      for (unsigned i = 0; i < parts_of_lane; ++i) {
        const float weight = weight_of(softmaxes[i].x, top);
        total_ += weight * softmaxes[i].y;
        accumulate(sums_, sums[i], weight);
      }
    }
    if (team_ == 1) return;
    raise(top_of_lanes(top_, width_));
#pragma unroll 1
    for (unsigned bit = width_; bit < 32; bit *= 2) {
      total_ += __shfl_xor_sync(all_lanes, total_, bit);
#pragma unroll
      for (float& sum : sums_.values) sum += __shfl_xor_sync(all_lanes, sum, bit);
    }
  }

  CUBEDOCK_DEVICE void write_part(std::byte* line) const {
    if (!writes()) return;
    write_quad(line, DType::F32, column_, sums_.values);
    if (column_ == 0) write_softmax(call_, line, top_, total_);
  }

  CUBEDOCK_DEVICE void write_result(const Row& row) {
    const float all = sums_[0] + sums_[1] + sums_[2] + sums_[3];
    const bool is_spoilt = call_.hides_keys && writes() && isnan(all) && !isnan(total_);
    if (__any_sync(all_lanes, is_spoilt)) {
      return repair(call_, row, first_, first_ + 4 * width_);
    }
    if (!writes()) return;
    const float factor = final_factor(call_, row.head, top_, total_);
#pragma unroll
    for (float& sum : sums_.values) sum *= factor;
    write_quad(call_.y.at(row.batch, row.head, row.query), call_.y.dtype, column_, sums_.values);
  }

 private:
  /// With no branch, all of a lane's loads are on their way at once.
  CUBEDOCK_DEVICE static void load_if(bool holds, const float* softmax_place,
                                      const float* sums_place, float2& softmax, Quad<float>& sums) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %8, 0;\n"
        "@p ld.v2.f32 {%0, %1}, [%6]; @p ld.v4.f32 {%2, %3, %4, %5}, [%7]; }"
        : "+f"(softmax.x), "+f"(softmax.y), "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]),
          "+f"(sums[3])
        : "l"(softmax_place), "l"(sums_place), "r"(int{holds})
        : "memory");
  }

  CUBEDOCK_DEVICE static unsigned width_of(unsigned team) { return 32 >> (__ffs(team) - 1); }

  [[nodiscard]] CUBEDOCK_DEVICE bool writes() const {
    return lane_index() < width_ && column_ < call_.value_size;
  }

  CUBEDOCK_DEVICE void raise(float top) {
    const float kept = weight_of(top_, top);
    top_ = top;
    total_ *= kept;
#pragma unroll
    for (float& sum : sums_.values) sum *= kept;
  }

  const Arguments& call_;
  unsigned team_, width_;
  int first_, column_;
  float top_ = lowest, total_ = 0;
  Quad<float> sums_{};
};

}  // namespace cubedock::gpu::attention

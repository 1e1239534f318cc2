#pragma once

#include "execution/streams/stream_state.hpp"
#include "matmul/call.hpp"

#include <array>
#include <vector>

namespace cubedock::detail {

/// A problem on memory of its own, with known values, for trying variants on.
class Trial {
 public:
  /// Throws `ErrorCode::OutOfMemory` where not even one set of operands fits.
  Trial(StreamState& stream, const cubedock_matmul_problem& problem);

  /// Adds sets of operands, as far as memory allows, until going round them misses the cache.
  void add_sets_past_cache();
  [[nodiscard]] std::size_t set_count() const { return sets_.size(); }
  [[nodiscard]] const MatmulCall& call(std::size_t run) const {
    return sets_[run % sets_.size()].call;
  }

  /// Runs the plan once, and compares the corners and a spread of other elements with a reference.
  [[nodiscard]] bool gives_right_result(cubedock_matmul_plan* plan, const Buffer& scratch);

 private:
  struct Set {
    std::array<Buffer, operand_count> buffers;
    MatmulCall call;
  };

  struct Sample {
    std::uint64_t element;  ///< From the start of D.
    double expected;
  };

  /// The operand's memory as one row of elements.
  [[nodiscard]] View storage_of(std::size_t operand) const;
  void add_set();
  [[nodiscard]] Sample sample_at(std::uint64_t batch, std::uint64_t row,
                                 std::uint64_t column) const;

  StreamState& stream_;
  cubedock_matmul_problem problem_;
  std::vector<Set> sets_;
  std::vector<Sample> samples_;
};

}  // namespace cubedock::detail

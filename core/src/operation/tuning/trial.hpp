#pragma once

#include "operation/operation.hpp"

#include <deque>
#include <vector>

namespace cubedock::detail {

/// A problem on memory of its own, with known values, for trying variants on.
class Trial {
 public:
  /// The memory has room for the outer axes too. Throws `ErrorCode::OutOfMemory` where not even one
  /// set of operands fits.
  Trial(StreamState& stream, const Problem& problem, OuterAxes outer = {});

  /// Adds sets of operands, as far as memory allows, until going round them misses the cache.
  void add_sets_past_cache(std::uint64_t max_sets);
  [[nodiscard]] std::size_t set_count() const { return sets_.size(); }
  /// Each operand's memory, as one row of elements.
  [[nodiscard]] std::span<const View> memory(std::size_t set) const { return sets_[set].memory; }
  /// Fit to `issue`, on each set in turn.
  [[nodiscard]] Call call(std::size_t run) const;

  /// Resets the outputs of the first set, so that an element that is not written shows.
  void reset() const;
  /// After one run on that set, compares the corners of each output, and a spread of other
  /// elements, with the reference.
  [[nodiscard]] CheckVerdict check() const;

 private:
  struct Set {
    std::vector<Buffer> buffers;
    std::vector<View> memory;
    std::vector<const View*> operands;
  };

  struct Sample {
    std::size_t output;
    Extents index;
    Expected expected;
  };

  [[nodiscard]] View memory_for(std::size_t operand) const;
  [[nodiscard]] std::uint64_t position_of(std::size_t operand, const Extents& index) const;
  void fill_with_values(std::size_t operand, const View& memory) const;
  void add_set();
  void add_samples(std::size_t output);

  StreamState& stream_;
  const Problem& problem_;
  OuterAxes outer_;
  std::vector<Scalar> scalars_;
  std::vector<std::vector<double>> values_;  ///< What each input's memory repeats.
  std::deque<Set> sets_;
  std::vector<Sample> samples_;
};

}  // namespace cubedock::detail

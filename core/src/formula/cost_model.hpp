// Estimates of a tiling's time. They only have to rank a problem's tilings.
#pragma once

#include "formula/tiling.hpp"

#include <map>

namespace cubedock::formula {

class CostModel {
 public:
  CostModel(const Formula& formula, const Space& space, const DeviceInfo& device,
            const KernelTarget& target);

  /// Whether the device has the shared memory for it.
  [[nodiscard]] bool fits(const Tiling& tiling) const;
  /// `row_slots` counts rows, or vectors of them, and `turns` are those of a whole row.
  [[nodiscard]] double seconds(const Tiling& tiling, std::uint64_t row_slots,
                               std::uint64_t turns) const;

 private:
  /// What a formula asks for, where its rows are held or read in pieces.
  struct Demand {
    double passes = 0;      ///< That read a row.
    double stages = 0;      ///< That end in a merge.
    double arithmetic = 0;  ///< Instructions for an element, in all passes.
    double merge = 0;       ///< Instructions to merge all the states once.
    double state_size = 0;  ///< In bytes.
  };

  /// What a tiling makes of that.
  struct Load {
    double cubes = 0, turns = 0;  ///< The turns are those of one cube.
    double instructions = 0;      ///< Of a processor's unit.
    double bytes = 0;
    double run = 0;  ///< The neighbouring elements that neighbouring units access.
    double launches = 1;
  };

  /// What a unit of a card does for one vector, and what it keeps of it.
  struct Accesses {
    double instructions = 0, registers = 0;
    double at_edges = 0;  ///< Further instructions, where the vector may lie across a row's end.
    double requests = 0;  ///< Of the memory, but for those of operands that are repeated.
  };

  [[nodiscard]] Demand demand_of(const Formula& formula, bool is_held) const;
  [[nodiscard]] double shared_size(const Tiling& tiling) const;
  [[nodiscard]] double on_cpu(const Tiling& tiling, const Demand& demand, const Load& load) const;

  // In card_model.cpp
  [[nodiscard]] double on_gpu(const Tiling& tiling, const Demand& demand, const Load& load) const;
  [[nodiscard]] Accesses accesses_of(const Tiling& tiling, const Demand& demand) const;
  [[nodiscard]] double instructions_on_gpu(const Tiling& tiling, const Demand& demand,
                                           const Load& load, const Accesses& accesses) const;
  [[nodiscard]] double registers_on_gpu(const Tiling& tiling, const Demand& demand,
                                        const Accesses& accesses) const;
  /// The seconds that the memory takes, with so many cubes on each multiprocessor.
  [[nodiscard]] double moving_on_gpu(const Tiling& tiling, const Load& load, double read_again,
                                     double resident) const;

  const Space& space_;
  const DeviceInfo& device_;
  const KernelTarget& target_;
  Demand held_, in_pieces_;
  mutable std::map<std::pair<Strategy, std::uint32_t>, Accesses> accesses_;  ///< By the width too.
  double read_size_ = 0, written_size_ = 0;                                  ///< In bytes, in all.
  double inputs_ = 0, outputs_ = 0;              ///< Those that vary along a row.
  double transposed_ = 0, transposed_size_ = 0;  ///< Those inputs, and an element of each.
  double dense_size_ = 0;        ///< An element of each operand whose rows can be staged.
  bool has_loose_runs_ = false;  ///< Those of an input do not all start on 16 bytes.
  double element_size_ = 1;      ///< The leader's.
  double row_length_ = 0, last_extent_ = 1;
};

}  // namespace cubedock::formula

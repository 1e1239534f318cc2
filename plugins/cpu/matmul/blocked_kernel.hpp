// What the kernels share: their parameters, the search for a block size, and the estimate.
#pragma once

#include "cpu/matmul/plan.hpp"

#include <vector>

namespace cubedock::cpu {

/// A problem as a kernel sees it: already transposed, if it is to be.
struct Setting {
  const Processor& processor;
  sdk::MatmulProblem problem;
  Routines routines = processor.instructions.routines(problem.input, problem.output);
};

/// Block sizes worth trying are multiples of the steps, up to the maxima.
struct BlockSizes {
  std::uint64_t row_step, column_step;
  std::uint64_t max_rows, max_columns;
};

class BlockedKernel : public sdk::MatmulKernel {
 public:
  BlockedKernel(const Processor& processor, BlockFunction compute)
      : processor_(processor), compute_(compute) {}

  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& problem,
                                                         const Parameters& fixed) const final;
  std::unique_ptr<sdk::MatmulPlan> create_plan(const sdk::MatmulProblem& problem,
                                               const Parameters& parameters) final;

 protected:
  /// With every input type, and the shared parameters added to the kernel's own.
  static MatmulKernelInfo describe(std::string name, std::string description, Parameters own);

  /// Schedules with the kernel's own parameters set; none where it cannot run the problem.
  [[nodiscard]] virtual std::vector<Schedule> schedules(const Setting& setting,
                                                        const Parameters& fixed) const = 0;
  [[nodiscard]] virtual BlockSizes block_sizes(const Setting& setting,
                                               const Schedule& schedule) const = 0;
  [[nodiscard]] virtual std::uint64_t workspace_size(const Setting& setting,
                                                     const Schedule& schedule) const = 0;
  /// What one block takes for each step along K, without its epilogue.
  [[nodiscard]] virtual double cycles_per_step(const Setting& setting,
                                               const Schedule& schedule) const = 0;
  /// Why neither orientation of a problem has a schedule.
  [[nodiscard]] virtual std::string requirement() const { return "it has no schedule"; }

 private:
  [[nodiscard]] double cycles(const Setting& setting, const Schedule& schedule,
                              std::uint64_t threads) const;
  /// Chooses `tile_m` and `tile_n` where they are zero.
  [[nodiscard]] Schedule with_best_block(const Setting& setting, const Schedule& schedule,
                                         std::uint64_t threads) const;

  Processor processor_;
  BlockFunction compute_;
};

/// What it takes to pack one element of a matrix into rows, once it is in the core's cache.
double packing_cycles(const sdk::Matrix& matrix, const Routines& routines);

/// What it takes to bring one element of an input to the core.
double fetching_cycles(const Setting& setting);

std::shared_ptr<sdk::MatmulKernel> create_tiled_kernel(const Processor& processor);
std::shared_ptr<sdk::MatmulKernel> create_dot_kernel(const Processor& processor);

}  // namespace cubedock::cpu

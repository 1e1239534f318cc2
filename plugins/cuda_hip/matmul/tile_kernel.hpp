// The host side of every kernel in which a cube walks along k for one tile of D: its variants,
// their costs and their plans.
#pragma once

#include "cuda_hip/device.hpp"
#include "cuda_hip/kernels/matmul_parameters.hpp"
#include "cuda_hip/matmul/cost.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::gpu {

/// One compiled form of a kernel.
struct TileForm {
  DType input = DType::F32;
  TileShape shape{};
  unsigned units = 0;
  std::uint64_t resident_cubes = 1;  ///< As far as registers decide.
  bool splits = true;                ///< Whether it can split k among cubes.
  /// Of dynamic shared memory, for a kernel that has the parameter `stages`.
  std::uint64_t stage_size = 0, sums_size = 0;
};

struct TileFamily {
  std::string name;
  std::string description;
  Image image = nullptr;
  std::vector<TileForm> forms{};
  bool buffers = true;                  ///< Whether it has `partition_buffering`.
  double single_buffering_cost = 1.01;  ///< Relative to double.
  std::uint64_t max_stages = 0;         ///< Zero where it has no parameter `stages`.
  bool short_side_first = false;        ///< Whether it transposes a problem to make m the smaller.
};

/// Functions are named `<name>_<type>_<m>x<n>x<k>`, then `_single` or `_double` where it buffers.
class TileKernel : public sdk::MatmulKernel {
 public:
  TileKernel(Device& device, TileFamily family) : device_(device), family_(std::move(family)) {}

  [[nodiscard]] MatmulKernelInfo info() const final;
  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& given,
                                                         const Parameters& fixed) const final;
  [[nodiscard]] std::unique_ptr<sdk::MatmulPlan> create_plan(const sdk::MatmulProblem& given,
                                                             const Parameters& parameters) final;

 protected:
  /// Refuses a problem that no form can run.
  virtual void check(const sdk::MatmulProblem& /*problem*/) const {}
  /// What one step along k costs.
  [[nodiscard]] virtual Cycles step_cycles(const sdk::MatmulProblem& problem, const TileForm& form,
                                           std::uint64_t stages) const = 0;
  /// The bytes of a multiprocessor's shared memory that are better left to serve as its cache.
  [[nodiscard]] virtual std::uint64_t cache_needed(const sdk::MatmulProblem& /*problem*/) const {
    return 0;
  }

  [[nodiscard]] const DeviceFigures& figures() const { return device_.figures(); }

 private:
  struct Split {
    std::uint64_t count = 1;
    bool clustered = false;  ///< Whether the cubes add up their sums in shared memory.

    friend bool operator==(const Split&, const Split&) = default;
  };

  struct Choice {
    const TileForm& form;
    Split split;
    std::uint64_t stages;
  };

  [[nodiscard]] bool transposes(const sdk::MatmulProblem& problem) const;
  [[nodiscard]] std::vector<Split> useful_splits(const sdk::MatmulProblem& problem,
                                                 const TileForm& form,
                                                 const Parameters& fixed) const;
  [[nodiscard]] std::uint64_t useful_stages(const sdk::MatmulProblem& problem, const TileForm& form,
                                            std::uint64_t split_k) const;
  [[nodiscard]] Launch launch_of(const sdk::MatmulProblem& problem, const Choice& choice) const;
  [[nodiscard]] Workload workload_of(const sdk::MatmulProblem& problem, const Choice& choice) const;
  [[nodiscard]] sdk::MatmulVariant describe(const sdk::MatmulProblem& problem,
                                            const Choice& choice) const;

  Device& device_;
  TileFamily family_;
};

}  // namespace cubedock::gpu

// What the kernels of attention share on the host: the listing of their variants.
#pragma once

#include "attention/layout.hpp"
#include "cuda_hip/device.hpp"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

namespace cubedock::gpu::attention {

class Kernel : public sdk::OperationKernel {
 public:
  explicit Kernel(Device& device) : device_(device) {}

  [[nodiscard]] std::vector<sdk::OperationVariant> variants(const sdk::OperationProblem& given,
                                                            const Parameters& fixed) const final;
  [[nodiscard]] std::unique_ptr<sdk::OperationPlan> create_plan(const sdk::OperationProblem& given,
                                                                const Parameters& params) final;

 protected:
  /// `rows`, `keys` and `cluster` describe those parameters.
  [[nodiscard]] static sdk::OperationKernelInfo describe(const char* name, const char* summary,
                                                         const char* rows, const char* keys,
                                                         const char* cluster);

  /// The tilings that were compiled and fit, each with one part.
  [[nodiscard]] virtual std::vector<Tiling> tilings(const Problem& problem) const = 0;
  [[nodiscard]] virtual Conversions conversions(const Problem& problem,
                                                const Tiling& tiling) const = 0;
  /// Of the kernel that attends. The constants were fitted on an H100 and an H200.
  [[nodiscard]] virtual double microseconds(const Problem& problem, const Layout& layout) const = 0;
  [[nodiscard]] virtual std::unique_ptr<sdk::OperationPlan> plan(const Problem& problem,
                                                                 const Layout& layout) const = 0;

  Device& device_;

 private:
  [[nodiscard]] std::vector<Layout> layouts(const Problem& problem, const Parameters& fixed) const;
};

/// The steps of a job: in the mean, and at most.
struct Steps {
  double mean, most;
};

[[nodiscard]] Steps steps_of(const Layout& layout);

/// The microseconds that so many bytes take at the memory's peak.
[[nodiscard]] inline double moving(double bytes, const DeviceFigures& figures) {
  return 1e6 * bytes / figures.memory_bandwidth;
}

/// The time of arithmetic and of reading, neither of which wholly hides the other.
[[nodiscard]] inline double overlapped(double busy, double reading) {
  return std::max(busy, reading) + 0.26 * std::min(busy, reading);
}

/// The least size among the compiled shapes that holds the problem's heads.
[[nodiscard]] int padded_size(const auto& shapes, const Problem& problem) {
  int least = far;
  for (const auto& shape : shapes) {
    if (shape.size < std::max(problem.call.head_size, problem.call.value_size)) continue;
    least = std::min(least, shape.size);
  }
  return least;
}

[[nodiscard]] inline std::string function_name(const std::string& kernel, const Problem& problem,
                                               int size, int form) {
  return kernel + "_" + std::string{to_string(problem.dtype)} + "_" + std::to_string(size) + "_" +
         std::to_string(form);
}

[[nodiscard]] std::shared_ptr<Kernel> mma_kernel_for(Device& device);
[[nodiscard]] std::shared_ptr<Kernel> wgmma_kernel_for(Device& device);

}  // namespace cubedock::gpu::attention

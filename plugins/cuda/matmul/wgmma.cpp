#include "matmul/wgmma.hpp"

#include "matmul/hopper/candidates.hpp"
#include "matmul/hopper/plan.hpp"

#include <algorithm>
#include <memory>

namespace cubedock::gpu {
namespace {

class WgmmaKernel final : public sdk::MatmulKernel {
 public:
  WgmmaKernel(Device& device, const hopper::Machine& machine)
      : device_(device), machine_(machine) {}

  [[nodiscard]] MatmulKernelInfo info() const override {
    return {"wgmma",
            "Hopper's warpgroup matrix instructions, fed by its copy engine",
            {DType::F16, DType::BF16, DType::F32, DType::E4M3, DType::I8},
            {{"tile_m", "rows of a cube's tile: 64, 128, 192 or 256"},
             {"tile_n", "columns of a cube's tile: a multiple of 8, up to 256"},
             {"stages", "tiles of A and B that shared memory holds"},
             {"split_k", "slices of K that are summed apart"},
             {"reduction", "where slices are added: none, cluster or scratch"},
             {"multicast", "cubes that share loads: none, a or b (a pair), or counts as in a4b2"},
             {"transpose", "whether it computes the transpose, so that few rows become columns"}}};
  }

  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& problem,
                                                         const Parameters& fixed) const override {
    if (problem.input == DType::F32 && problem.precision == Precision::Full) {
      sdk::refuse("it takes f32 only with the precision tf32 or split");
    }
    std::vector<sdk::MatmulVariant> variants;
    for (const auto& found : find_candidates(machine_, problem, hopper::FixedTiling{fixed})) {
      variants.push_back({found.tiling.to_parameters(), found.seconds, found.scratch_size});
      if (variants.size() == max_variants) break;
    }
    return variants;
  }

  [[nodiscard]] std::unique_ptr<sdk::MatmulPlan> create_plan(
      const sdk::MatmulProblem& problem, const Parameters& parameters) override {
    return std::make_unique<hopper::Plan>(device_, machine_, problem,
                                          hopper::FixedTiling{parameters}.whole());
  }

 private:
  /// Hundreds of tilings can run most problems. The others are there for whoever names them.
  static constexpr std::size_t max_variants = 24;

  Device& device_;
  hopper::Machine machine_;
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> make_wgmma_kernel(Device& device,
                                                     const hopper::Machine& machine) {
  return std::make_shared<WgmmaKernel>(device, machine);
}

}  // namespace cubedock::gpu

// The host side of the kernels for batches of small matrices, which put several in a cube.
#pragma once

#include "cuda_hip/device.hpp"
#include "cuda_hip/kernels/matmul_parameters.hpp"
#include "cuda_hip/matmul/cost.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <cstdint>
#include <utility>
#include <vector>

namespace cubedock::gpu {

struct TinyFamily {
  MatmulKernelInfo info;
  Image image = nullptr;
  TileShape shape{};           ///< Its parts are the tiles of a cube.
  std::uint64_t matrices = 1;  ///< In which a part has the same tile.
  unsigned units = 0;
  std::uint64_t resident_cubes = 1;
  bool plain_units = true;  ///< They multiply on top of `step`, and take any strides.
  Cycles step{};            ///< Of a cube, for one step along k.
  double store_cycles = 0;  ///< Of a cube, where D is aligned.
};

/// Functions are named `<name>_<type>`.
class TinyKernel final : public sdk::MatmulKernel {
 public:
  TinyKernel(Device& device, TinyFamily family) : device_(device), family_(std::move(family)) {}

  [[nodiscard]] MatmulKernelInfo info() const override { return family_.info; }
  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& problem,
                                                         const Parameters& fixed) const override;
  [[nodiscard]] std::unique_ptr<sdk::MatmulPlan> create_plan(const sdk::MatmulProblem& problem,
                                                             const Parameters& parameters) override;

 private:
  [[nodiscard]] std::uint64_t cube_count(const sdk::MatmulProblem& problem) const;

  Device& device_;
  TinyFamily family_;
};

}  // namespace cubedock::gpu

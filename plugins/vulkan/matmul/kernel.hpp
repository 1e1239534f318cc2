#pragma once

#include "driver/adapter.hpp"
#include "matmul/design.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

namespace cubedock::vulkan {

/// What the kernel families share: parameters, the device's limits, split-K, repacking, costs and
/// plans. A family proposes tiles and designs a cube for one.
class Kernel : public sdk::MatmulKernel {
 public:
  [[nodiscard]] MatmulKernelInfo info() const final { return info_; }
  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(const Problem& given,
                                                         const Parameters& fixed) const final;
  std::unique_ptr<sdk::MatmulPlan> create_plan(const Problem& given,
                                               const Parameters& parameters) final;

 protected:
  /// Every kernel has the tile's sides and split_k besides `own_parameters`.
  Kernel(const Adapter& adapter, Pipelines& pipelines, MatmulKernelInfo info,
         std::initializer_list<std::string_view> own_parameters);

  /// Whether to compute Bᵀ × Aᵀ. The functions below then see that problem.
  [[nodiscard]] virtual bool transposes(const Problem& /*problem*/) const { return false; }
  [[nodiscard]] virtual std::vector<Tiling> proposals(const Problem& problem) const = 0;
  /// Settles `tiling.planes`, or refuses.
  [[nodiscard]] virtual Cube design(const Problem& problem, Tiling& tiling) const = 0;

  /// A processor gains little from a choice of tiles, and takes long to compile each.
  [[nodiscard]] bool is_software() const { return adapter_.info.kind == DeviceKind::Software; }

  const Adapter& adapter_;

 private:
  [[nodiscard]] std::vector<Tiling> candidates(const Problem& problem,
                                               const Parameters& fixed) const;
  [[nodiscard]] std::vector<std::uint32_t> useful_splits(const Problem& problem,
                                                         const Tiling& tiling) const;
  [[nodiscard]] Cube checked_design(const Problem& problem, Tiling& tiling) const;

  Pipelines& pipelines_;
  MatmulKernelInfo info_;
};

/// These refuse, naming `what` and the limit.
void require_multiple(std::string_view what, std::uint64_t value, std::uint64_t of);
void require_at_most(std::string_view what, std::uint64_t value, std::uint64_t limit);

/// The types that plain units multiply.
std::vector<DType> plain_dtypes(const Adapter& adapter);
/// The input types among `shapes`.
std::vector<DType> matrix_dtypes(const std::vector<MatrixShape>& shapes);

}  // namespace cubedock::vulkan

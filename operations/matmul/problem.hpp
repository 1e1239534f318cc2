#pragma once

#include "operations/matmul/extension.hpp"

namespace cubedock::operations::matmul {

/// One batch of products. Each of its layouts has the axes batch, row and column.
class Product final : public Problem {
 public:
  Product(const Call& call, const cubedock_matmul_problem& problem);

  [[nodiscard]] std::vector<PortableVariant> portable_variants(const Driver& driver) const override;
  [[nodiscard]] std::vector<KernelVariant> variants(const DeviceContext& device,
                                                    const KernelRequest& request) const override;
  [[nodiscard]] std::unique_ptr<Plan> create_plan(const DeviceContext& device,
                                                  const KernelVariant& variant) const override;

  [[nodiscard]] Expected expect(std::size_t output, const Extents& index,
                                const InputReader& input) const override;
  [[nodiscard]] std::vector<Scalar> trial_scalars() const override;
  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override;
  [[nodiscard]] std::string tuning_note() const override;

 private:
  PluginProblem for_plugin_;
};

}  // namespace cubedock::operations::matmul

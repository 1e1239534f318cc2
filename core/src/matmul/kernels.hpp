#pragma once

#include "loader/driver.hpp"

#include <cubedock/matmul.hpp>

#include <string>
#include <vector>

namespace cubedock::detail {

/// A device's matmul extension, in the core's types.
class Kernels {
 public:
  explicit Kernels(const Driver& driver);

  [[nodiscard]] const std::vector<MatmulKernelInfo>& list() const { return list_; }
  /// Throws, naming the supported ones, where no kernel takes the type.
  void check_supports(DType dtype) const;

  /// The kernel of that name. Throws where there is none, or it lacks one of the parameters.
  const MatmulKernelInfo& check_names(const std::string& kernel, const Parameters& params) const;

  /// Cheapest first, and never empty: the plugin's reason is thrown.
  [[nodiscard]] std::vector<MatmulVariant> variants(const cubedock_matmul_problem& problem) const;
  /// Those of one kernel that agree with `params`. Names are checked.
  [[nodiscard]] std::vector<MatmulVariant> variants(const cubedock_matmul_problem& problem,
                                                    const std::string& kernel,
                                                    const Parameters& params) const;

  [[nodiscard]] Owned<cubedock_matmul_plan> create_plan(const cubedock_matmul_problem& problem,
                                                        const MatmulVariant& variant) const;

 private:
  [[nodiscard]] std::vector<MatmulVariant> ask(const cubedock_matmul_problem& problem,
                                               const cubedock_matmul_variant* request) const;

  const Driver& driver_;
  std::vector<MatmulKernelInfo> list_;
};

/// "wgmma {tile_m: 128, tile_n: 256}"
[[nodiscard]] std::string describe(const MatmulVariant& variant);

}  // namespace cubedock::detail

#pragma once

#include "operation/issue.hpp"

#include <string>
#include <vector>

namespace cubedock::detail {

/// The kernels that one device has for one operation: its own, then the portable ones. Each list of
/// variants is cheapest first, and never empty: the reason is thrown.
class KernelSet {
 public:
  KernelSet(const DeviceContext& device, const Operation& operation);

  [[nodiscard]] const std::vector<KernelInfo>& list() const { return list_; }
  [[nodiscard]] bool is_portable(std::string_view kernel) const;
  /// Throws, naming the supported ones, where no kernel takes the type.
  void check_supports(DType dtype) const;
  /// The kernel that the request names. Throws where there is none, or it lacks a parameter.
  const KernelInfo& check_names(const KernelRequest& request) const;

  /// Those of the device's own kernels, or where they decline the problem, the portable ones.
  [[nodiscard]] std::vector<KernelVariant> variants(const Problem& problem) const;
  /// Those of the request's kernel that have its parameters. Where it names no kernel, those of
  /// every kernel, each held to the parameters that it has. Names are checked.
  [[nodiscard]] std::vector<KernelVariant> variants(const Problem& problem,
                                                    const KernelRequest& request) const;

  /// For a variant from those lists. It may compile for seconds.
  [[nodiscard]] PreparedCall prepare(const std::shared_ptr<DeviceContext>& device,
                                     const Problem& problem, const KernelVariant& variant) const;

 private:
  void require_any() const;
  void check_parameter_names(const Parameters& params) const;
  [[nodiscard]] std::vector<KernelVariant> variants_with(const Problem& problem,
                                                         const Parameters& params) const;
  [[nodiscard]] std::vector<KernelVariant> ask(const Problem& problem,
                                               const KernelRequest& request) const;
  [[nodiscard]] std::vector<KernelVariant> ask_any(const Problem& problem) const;
  [[nodiscard]] std::vector<KernelVariant> ask_portable(const Problem& problem,
                                                        const KernelRequest& request) const;

  const DeviceContext& device_;
  const Operation& operation_;
  std::vector<KernelInfo> list_;
  std::size_t own_count_;
};

[[nodiscard]] bool takes(const KernelInfo& kernel, DType dtype);
[[nodiscard]] DType dtype_in(const Facts& facts);

/// "wgmma {tile_m: 128, tile_n: 256}"
[[nodiscard]] std::string describe(const KernelVariant& variant);

}  // namespace cubedock::detail

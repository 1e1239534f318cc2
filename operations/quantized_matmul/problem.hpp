// A product with weights, as one launch sees it.
#pragma once

#include "operation/extension.hpp"
#include "operation/portable.hpp"
#include "quantized/formats.hpp"

#include <cubedock/plugin_quantized_matmul.h>
#include <cubedock/quantized_matmul.hpp>

namespace cubedock::operations::quantized_matmul {

/// <cubedock/plugin_quantized_matmul.h> has their shapes, and says what a *line* is.
enum Operand : std::uint8_t { D, X, W, C, Bias, Experts, operand_count };
enum Factor : std::uint8_t { Alpha, Beta };

/// A call has these as its settings, word by word.
struct Settings {
  detail::quantized::Arrangement arrangement{};  ///< Where the weights are u8.
  Activation activation = Activation::None;
  Rounding precision = Rounding::Full;
};

class Product final : public detail::ExtensibleProblem {
 public:
  Product(const detail::Call& call, Facts own_facts,
          std::vector<std::optional<detail::View>> own_layouts, const Settings& own_settings);

  [[nodiscard]] std::vector<detail::PortableVariant> portable_variants(
      const detail::Driver& driver) const override;
  [[nodiscard]] detail::Expected expect(std::size_t output, const detail::Extents& index,
                                        const detail::InputReader& input) const override;
  [[nodiscard]] std::vector<detail::Scalar> trial_scalars() const override { return {1.0, 1.0}; }
  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override;
  [[nodiscard]] const void* plugin_settings() const override { return &for_plugin_; }

  [[nodiscard]] bool is_quantized() const { return layouts[W].value().dtype == DType::U8; }
  /// The type of 16 bits that both factors may be rounded to.
  [[nodiscard]] std::optional<DType> narrow_dtype() const;

  const Settings settings;

 private:
  cubedock_quantized_matmul_settings for_plugin_;
};

[[nodiscard]] std::vector<KernelInfo> kernel_infos();

/// The call's operands have D's leading axes, or with experts already those of a launch.
[[nodiscard]] detail::Lowering lower_product(const detail::Call& call, const Settings& settings);

}  // namespace cubedock::operations::quantized_matmul

// A call of attention that has been checked: its facts and its reference.
#pragma once

#include "operation/extension.hpp"
#include "operations/attention/form.hpp"

#include <cubedock/plugin_attention.h>

namespace cubedock::operations::attention {

/// A call's settings, in order. A window of 0 is none.
enum Setting : std::uint8_t { IsCausal, WindowSize, HasSoftcap };

enum class MaskKind : std::uint8_t { None, Boolean, Additive };

constexpr std::string_view to_string(MaskKind kind) {
  return detail::name_of(kind, "none", "boolean", "additive");
}

/// Whether k or v is quantised.
enum class CacheKind : std::uint8_t { Floats, Quantized };

constexpr std::string_view to_string(CacheKind kind) {
  return detail::name_of(kind, "floats", "q8_0");
}

/// The scalars of a call.
[[nodiscard]] std::array<detail::Scalar, 2> scalars_for(double scale,
                                                        std::optional<double> softcap);

/// The mask and the lengths of its layouts have been broadcast.
class Attending final : public detail::ExtensibleProblem {
 public:
  explicit Attending(const detail::Call& call);

  [[nodiscard]] std::vector<detail::PortableVariant> portable_variants(
      const detail::Driver& driver) const override;
  [[nodiscard]] detail::Expected expect(std::size_t output, const detail::Extents& index,
                                        const detail::InputReader& input) const override;
  [[nodiscard]] std::vector<detail::Scalar> trial_scalars() const override;
  [[nodiscard]] double trial_value(std::size_t operand, double drawn) const override;
  [[nodiscard]] const void* plugin_settings() const override { return &for_plugin_; }

  [[nodiscard]] const detail::View& layout(Operand operand) const {
    return layouts[operand].value();
  }

  const Form form;
  const std::uint64_t capacity;  ///< The keys that a sequence has room for
  const std::uint64_t window;    ///< It is cut to where it would hide nothing.

 private:
  cubedock_attention_settings for_plugin_{sizeof for_plugin_, form.is_causal, form.has_softcap,
                                          window};
};

}  // namespace cubedock::operations::attention

// What an operation needs to run a formula.
#pragma once

#include "formula/space.hpp"
#include "operation/operation.hpp"

#include <cubedock/words.hpp>

namespace cubedock::formula {

/// The facts of an operation whose calls are told apart by `Function`. An example has the shape
/// [outer, length, inner], and its rows run along the second axis.
template <class Function>
inline constexpr std::array fact_infos{
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "function", .words = words_of<Function>, .fallback = 0},
    FactInfo{.name = "outer", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "length", .kind = FactKind::Size, .buckets = 2},
    FactInfo{.name = "inner", .kind = FactKind::Size, .fallback = 1, .buckets = 1}};

/// Without `inner`, for an operation whose rows always run along the last axis.
template <class Function>
inline constexpr auto last_axis_fact_infos = std::span{fact_infos<Function>}.first(4);

[[nodiscard]] Shape example_shape(const Facts& facts);

/// An operation whose kernels are those of formulas.
class FormulaOperation : public detail::Operation {
 public:
  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override;

 protected:
  using Operation::Operation;
  ~FormulaOperation() = default;

  /// The call's first operands are the formula's results. They have `shape`, or that of its rows,
  /// and the others broadcast to it. `views` are all their layouts.
  [[nodiscard]] detail::Lowering lower_formula(const detail::Call& call, std::string_view function,
                                               Formula formula,
                                               std::span<const std::uint64_t> shape,
                                               AxisSet reduced,
                                               std::vector<std::optional<View>> views) const;
};

}  // namespace cubedock::formula

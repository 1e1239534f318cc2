// Matmul's calls, in the form that all operations share.
#pragma once

#include "operation/operation.hpp"

#include <array>
#include <span>

namespace cubedock::operations::matmul {

using namespace detail;

/// In the order of the ABI's structs.
enum Operand : std::uint8_t { A, B, C, D, Bias, ScaleA, ScaleB, operand_count };

inline constexpr std::array<Role, operand_count> roles{{{"A"},
                                                        {"B"},
                                                        {"C", OperandUse::ReadInPlace},
                                                        {"D", OperandUse::Write},
                                                        {"the bias"},
                                                        {"scale_a"},
                                                        {"scale_b"}}};

/// The types that its operands can have. The last is only for results.
inline constexpr auto product_dtypes = std::span{all_dtypes}.first<7>();

/// A call's one setting.
struct Settings {
  Activation activation = Activation::None;
  Precision precision = Precision::Full;
};

enum ScalarIndex : std::uint8_t { Alpha, Beta };

[[nodiscard]] const Operation& operation();

}  // namespace cubedock::operations::matmul

// The types that functions take and give.
#pragma once

#include <cubedock/elementwise.hpp>
#include <cubedock/reduce.hpp>

#include <optional>
#include <span>
#include <string_view>

namespace cubedock::formula {

struct OperandType {
  DType dtype = DType::F32;
  bool is_weak = false;                 ///< A plain number, which gives way to a tensor's type.
  std::optional<std::int64_t> whole{};  ///< Its value, if that is a known integer.
};

[[nodiscard]] OperandType type_of(const TensorOrNumber& operand);

struct Typing {
  DType operands = DType::F32;  ///< What they are converted to; but a condition is a bool.
  DType result = DType::F32;
};

[[nodiscard]] std::size_t operand_count(Elementwise function);
[[nodiscard]] bool compares(Elementwise function);
/// Whether it is computed in floats, whatever it is given.
[[nodiscard]] bool takes_reals(Elementwise function);

/// Throws where the function does not take them. An integer that is compared with a type too narrow
/// for it is weak no longer.
[[nodiscard]] Typing typing_of(Elementwise function, std::span<OperandType> operands);
/// `dtype` is the option of that name.
[[nodiscard]] DType result_type(Reduction reduction, DType x, std::optional<DType> dtype);

/// Throws unless an integer `dtype` holds the number.
void check_fits(std::string_view name, std::int64_t number, DType dtype);
/// Throws where storing a result would lose its kind.
void check_stored_type(std::string_view name, DType stored, DType result);

}  // namespace cubedock::formula

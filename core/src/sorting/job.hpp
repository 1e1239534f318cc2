// A stable sort of rows, as steps that any operation can make part of its variants.
#pragma once

#include "operation/step_list.hpp"

#include <vector>

namespace cubedock::sorting {

/// How elements compare. NaN is greater than any number, and the two zeros are equal.
struct Order {
  DType dtype = DType::F32;
  std::uint16_t bits = 32;  ///< Those of the type, or fewer that hold every value of an integer.
  std::uint16_t descends = 0;

  /// For a constant of a kernel.
  [[nodiscard]] std::int64_t packed() const { return std::bit_cast<std::int64_t>(*this); }
};

/// The type that the kernels take in place of `dtype`. It has the same size.
[[nodiscard]] DType carrier_of(DType dtype);

/// Each tensor has the axes of `rows`, and then one along a row.
struct Job {
  detail::View rows{};
  std::uint64_t length = 0;
  std::uint64_t kept = 0;  ///< The results are the first so many of each sorted row.
  Order order{};
  detail::StepArgument x = detail::no_tensor;          ///< Of the carrier type.
  detail::StepArgument values = detail::no_tensor;     ///< The same, or none.
  detail::StepArgument positions = detail::no_tensor;  ///< Of integers that hold them, or none.

  /// The shape of a tensor whose rows have so many elements.
  [[nodiscard]] detail::View shape(std::uint64_t extent) const;
  /// The narrowest type that holds a row's length.
  [[nodiscard]] DType position_type() const {
    return length <= INT32_MAX ? DType::I32 : DType::I64;
  }
};

/// One way to do a job: the steps before it, and then its own.
struct Method {
  std::string kernel;
  Parameters params;
  detail::StepList steps;
};

/// There is at least one.
[[nodiscard]] std::vector<Method> methods_for(const Job& job, const detail::StepList& before);
[[nodiscard]] detail::StepList quickest_of(const std::vector<Method>& methods);

}  // namespace cubedock::sorting

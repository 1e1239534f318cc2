// From facts to a call that has them.
#pragma once

#include "operation/operation.hpp"

#include <vector>

namespace cubedock::detail {

/// With every fact set that is not derived. Throws where one is missing, or a derived one is given.
[[nodiscard]] Facts completed(const Operation& operation, Facts facts);

/// An example's operands as views, with no memory until they are placed.
class ExampleCall {
 public:
  ExampleCall(const Operation& operation, Example example);
  ExampleCall(const ExampleCall&) = delete;
  ExampleCall(ExampleCall&&) = default;

  /// Points each operand at the start of a view that is long enough for it.
  void place(std::span<const View> memory);
  /// It refers to this object and to the arguments.
  [[nodiscard]] Call call(const KernelRequest& request, std::span<const Scalar> scalars = {}) const;

 private:
  const Operation& operation_;
  Example example_;
  std::vector<View> views_;
  std::vector<const View*> operands_;
};

}  // namespace cubedock::detail

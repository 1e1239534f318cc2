// A problem's operands, and its right result computed in f64.
#pragma once

#include "matmul/host_tensor.hpp"
#include "matmul/problem.hpp"
#include "operation/expected.hpp"

#include <string>
#include <vector>

namespace cubedock::conform {

/// The same problem always gets the same values. Whatever surrounds an input's elements is NaN.
struct Operands {
  explicit Operands(const Problem& problem);

  HostTensor a, b, c, bias, scale_a, scale_b;
  /// Before the call: guard bytes around elements that are NaN, or C's where C is D.
  HostTensor d;
};

class Reference {
 public:
  Reference(const Problem& problem, const Operands& operands);

  /// What is wrong with D's buffer after the call. Empty if nothing is.
  [[nodiscard]] std::string find_faults(const HostTensor& output);

 private:
  [[nodiscard]] std::string find_wrong_elements(const HostTensor& output) const;

  std::vector<detail::Expected> expected_;
  HostTensor accepted_;  // The last right output: most variants give the same bytes.
};

}  // namespace cubedock::conform

// Runs problems on a device and checks them against the reference.
#pragma once

#include "matmul/problem.hpp"
#include "matmul/reference.hpp"

#include <cubedock/cubedock.hpp>

#include <string>
#include <vector>

namespace cubedock::test {

using namespace conform;

/// One problem, with its operands on the device and its reference computed once.
class Trial {
 public:
  Trial(const Device& device, const Problem& problem);

  /// Runs the given variant, or else the chosen one, into a fresh D. A wrong result or a refusal
  /// fails the test, which goes on.
  void check(const MatmulVariant& forced = {});
  /// D's buffer after the last run.
  [[nodiscard]] const Bytes& output() const { return output_.bytes; }

 private:
  [[nodiscard]] Tensor upload(const HostTensor& tensor) const;
  void run(const MatmulVariant& forced);

  Problem problem_;
  Operands operands_;
  Reference reference_;
  Stream stream_;
  Tensor a_, b_, d_, fresh_d_;
  MatmulOptions options_;
  HostTensor output_;
  int failures_ = 0;
};

/// What the device would choose for a problem, and from which candidates.
[[nodiscard]] MatmulSelection explain(const Device& device, const Problem& problem);

/// Checks the variant that the device chooses. Where the device lacks the problem's type, it says
/// that the problem is skipped, and checks the refusal.
void check_problem(const Device& device, const Problem& problem);

/// The input types that some kernel of the device lists.
[[nodiscard]] std::vector<DType> input_types(const Device& device);
[[nodiscard]] bool takes(const Device& device, DType dtype);

/// False for a kernel that CUBEDOCK_TEST_KERNELS=name,... leaves out.
[[nodiscard]] bool is_wanted(const std::string& kernel);
/// The first variant of each wanted kernel.
[[nodiscard]] std::vector<MatmulVariant> first_of_each_kernel(
    const std::vector<MatmulVariant>& variants);
[[nodiscard]] std::string describe(const MatmulVariant& variant);

/// A whole buffer, as a tensor of bytes.
[[nodiscard]] Tensor bytes_of(const Buffer& buffer);

}  // namespace cubedock::test

// The matmul extension. A kernel says which variants of it can run a problem and at what cost;
// the host checks arguments, selects, tunes, caches plans and provides scratch memory.
#pragma once

#include <cubedock/sdk/backend.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::sdk {

/// See `cubedock_matrix`.
struct Matrix {
  std::uint64_t batch_stride = 0;
  std::uint64_t row_stride = 0;
  std::uint64_t column_stride = 0;
  std::uint64_t alignment = 0;

  [[nodiscard]] constexpr bool present() const { return alignment != 0; }
  [[nodiscard]] constexpr Matrix transposed() const {
    return {batch_stride, column_stride, row_stride, alignment};
  }
};

/// See `cubedock_matmul_problem`.
struct MatmulProblem {
  DType input = DType::F32;
  DType output = DType::F32;
  Precision precision = Precision::Full;
  Activation activation = Activation::None;
  std::uint64_t batch = 1, m = 1, n = 1, k = 1;
  Matrix a, b, c, d, bias, scale_a, scale_b;

  /// The same sums as Bᵀ × Aᵀ = Dᵀ. Its arguments are `MatmulArguments::transposed()`.
  [[nodiscard]] constexpr MatmulProblem transposed() const {
    MatmulProblem result = *this;
    std::swap(result.m, result.n);
    std::swap(result.a, result.b);
    std::swap(result.scale_a, result.scale_b);
    for (Matrix* matrix : {&result.a, &result.b, &result.c, &result.d, &result.bias,
                           &result.scale_a, &result.scale_b}) {
      *matrix = matrix->transposed();
    }
    return result;
  }
};

struct MatmulArguments {
  double alpha = 1;
  double beta = 0;
  Address a, b, c, d, bias, scale_a, scale_b, scratch;

  [[nodiscard]] constexpr MatmulArguments transposed() const {
    return {alpha, beta, b, a, c, d, bias, scale_b, scale_a, scratch};
  }
};

struct MatmulVariant {
  Parameters params;  ///< A value for every parameter of the kernel.
  double estimated_seconds = 0;
  std::uint64_t scratch_size = 0;
};

class MatmulPlan : public Object {
 public:
  virtual void run(Stream& stream, const MatmulArguments& arguments) const = 0;
};

class MatmulKernel : public Object {
 public:
  [[nodiscard]] virtual MatmulKernelInfo info() const = 0;

  /// The variants worth trying for a problem whose input type the kernel lists. Where there are
  /// none, call `refuse` with the reason. The SDK drops those that disagree with `fixed`, so only
  /// a kernel whose parameters take more values than it proposes needs to read that.
  [[nodiscard]] virtual std::vector<MatmulVariant> variants(const MatmulProblem& problem,
                                                            const Parameters& fixed) const = 0;

  [[nodiscard]] virtual std::unique_ptr<MatmulPlan> create_plan(const MatmulProblem& problem,
                                                                const Parameters& params) = 0;
};

/// Says why a kernel cannot run a problem.
[[noreturn]] inline void refuse(const std::string& reason) {
  throw Error(ErrorCode::Unsupported, reason);
}

}  // namespace cubedock::sdk

// D = activation(alpha · A·B + beta · C + bias)
//
// The last two axes are the matrix, and the others broadcast as in NumPy. So does an operand of
// rank 1. Operands are any views of any size. f16, bf16 and e4m3 accumulate in f32, and i8 in i32.
#pragma once

#include <cubedock/config.hpp>
#include <cubedock/device.hpp>
#include <cubedock/export.hpp>
#include <cubedock/operation.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/tensor.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cubedock {

struct MatmulOptions {
  double alpha = 1;
  std::optional<double> beta{};  ///< By default 1 where there is a C, and else 0.
  /// C and the bias have D's type and broadcast to its shape. With beta = 0, C is not read.
  Tensor c{};
  Tensor bias{};
  Activation activation = Activation::None;
  /// Of a new D: by default the input's type, bf16 for e4m3 and i32 for i8.
  std::optional<DType> out_dtype{};
  Precision precision = Precision::Full;
  /// For e4m3: f32 factors for the whole tensor, or for A's rows [m, 1] and B's columns [n].
  Tensor scale_a{};
  Tensor scale_b{};
  /// Names a kernel, and some of its parameters, ahead of the config's rules.
  std::string kernel{};
  Parameters params{};
};

namespace detail {
inline double beta_of(const MatmulOptions& options) {
  return options.beta.value_or(options.c ? 1 : 0);
}
}  // namespace detail

/// Multiplies into a new tensor.
[[nodiscard]] CUBEDOCK_API Tensor matmul(const Stream& stream, const Tensor& a, const Tensor& b,
                                         const MatmulOptions& options = {});

/// Multiplies into `d`, which may be C but overlaps no other operand.
CUBEDOCK_API void matmul_into(const Stream& stream, const Tensor& d, const Tensor& a,
                              const Tensor& b, const MatmulOptions& options = {});

/// The type and shape of the product, with dense row-major strides. Throws where there is none.
[[nodiscard]] CUBEDOCK_API TensorLayout product_layout(const TensorLayout& a, const TensorLayout& b,
                                                       const MatmulOptions& options = {});

using MatmulVariant = KernelVariant;

struct MatmulSelection {
  /// Its `kernel` is empty where D has no element, and nothing runs.
  MatmulVariant chosen{};
  std::string reason{};
  /// The variants that can run the problem, fastest first. Params with no kernel narrow them.
  std::vector<MatmulVariant> candidates{};
  /// What a rule must say to match the problem's facts and no others.
  MatmulCondition condition{};
};

/// Which variant `matmul_into` would run on tensors with these layouts, and why. Runs nothing.
[[nodiscard]] CUBEDOCK_API MatmulSelection explain_matmul(const Device& device,
                                                          const TensorLayout& d,
                                                          const TensorLayout& a,
                                                          const TensorLayout& b,
                                                          const MatmulOptions& options = {});

/// Times the likely variants on memory of its own, whatever the rules say, and drops those that
/// give a wrong result or lack scratch memory. The winner goes into the tuning cache.
[[nodiscard]] CUBEDOCK_API MatmulSelection tune_matmul(const Device& device, const TensorLayout& d,
                                                       const TensorLayout& a, const TensorLayout& b,
                                                       const MatmulOptions& options = {});

}  // namespace cubedock

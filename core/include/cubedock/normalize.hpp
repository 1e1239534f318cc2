// Softmax and the norms. They take floats, compute in f32 or f64, and give the type of x.
//
// A result that is passed in has the shape of x and any float type, and may be exactly x.
#pragma once

#include <cubedock/expression.hpp>
#include <cubedock/stream.hpp>

#include <optional>

namespace cubedock {

struct SoftmaxOptions {
  int axis = -1;
};

[[nodiscard]] CUBEDOCK_API Tensor softmax(const Stream& stream, const Tensor& x,
                                          const SoftmaxOptions& options = {});
CUBEDOCK_API void softmax_into(const Stream& stream, const Tensor& y, const Tensor& x,
                               const SoftmaxOptions& options = {});
[[nodiscard]] CUBEDOCK_API Tensor log_softmax(const Stream& stream, const Tensor& x,
                                              const SoftmaxOptions& options = {});
CUBEDOCK_API void log_softmax_into(const Stream& stream, const Tensor& y, const Tensor& x,
                                   const SoftmaxOptions& options = {});

struct NormOptions {
  double eps = 1e-5;
};

/// (x − mean) / √(variance + eps) · weight + bias, along the last axis. The weight and the bias
/// broadcast to x, and have any float type. Either may be `{}`.
[[nodiscard]] CUBEDOCK_API Tensor layer_norm(const Stream& stream, const Tensor& x,
                                             const Tensor& weight = {}, const Tensor& bias = {},
                                             const NormOptions& options = {});
CUBEDOCK_API void layer_norm_into(const Stream& stream, const Tensor& y, const Tensor& x,
                                  const Tensor& weight = {}, const Tensor& bias = {},
                                  const NormOptions& options = {});

/// x / √(mean(x²) + eps) · weight, in the same way.
[[nodiscard]] CUBEDOCK_API Tensor rms_norm(const Stream& stream, const Tensor& x,
                                           const Tensor& weight = {},
                                           const NormOptions& options = {});
CUBEDOCK_API void rms_norm_into(const Stream& stream, const Tensor& y, const Tensor& x,
                                const Tensor& weight = {}, const NormOptions& options = {});

// In a fused function, along the last axis. There eps may also be an argument.

[[nodiscard]] CUBEDOCK_API Expression softmax(const Expression& x);
[[nodiscard]] CUBEDOCK_API Expression log_softmax(const Expression& x);
[[nodiscard]] CUBEDOCK_API Expression layer_norm(const Expression& x,
                                                 const std::optional<Expression>& weight = {},
                                                 const std::optional<Expression>& bias = {},
                                                 const Expression& eps = NormOptions{}.eps);
[[nodiscard]] CUBEDOCK_API Expression rms_norm(const Expression& x,
                                               const std::optional<Expression>& weight = {},
                                               const Expression& eps = NormOptions{}.eps);
[[nodiscard]] inline Expression layer_norm(const Expression& x,
                                           const std::optional<Expression>& weight,
                                           const std::optional<Expression>& bias,
                                           const NormOptions& options) {
  return layer_norm(x, weight, bias, Expression{options.eps});
}
[[nodiscard]] inline Expression rms_norm(const Expression& x,
                                         const std::optional<Expression>& weight,
                                         const NormOptions& options) {
  return rms_norm(x, weight, Expression{options.eps});
}

}  // namespace cubedock

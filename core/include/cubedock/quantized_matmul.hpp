// D = activation(alpha · x·W + beta · C + bias), for weights of another type than x.
//
// x, D, C and the bias are each f32, f16 or bf16, and sums are f32. Where x has 16 bits, the
// weights may be rounded to its type.
#pragma once

#include <cubedock/quantized.hpp>

#include <string>
#include <variant>

namespace cubedock {

/// Quantised, or a plain tensor of f32, f16 or bf16.
using Weights = std::variant<QuantizedTensor, Tensor>;

/// What a product may round to. It may always be more exact, and no rounding makes it overflow.
enum class Rounding : std::uint32_t {
  Full,
  BF16,  ///< An f32 x, and the weights.
  F16,   ///< The same.
  Int8,  ///< Each 32 values of x, to 8 bits and a scale; or as for `BF16`.
};

constexpr std::string_view to_string(Rounding rounding) {
  return detail::name_of(rounding, "full", "bf16", "f16", "int8");
}

struct QuantizedMatmulOptions {
  double alpha = 1;
  std::optional<double> beta{};  ///< By default 1 where there is a C, and else 0.
  /// Both broadcast to D's shape, but the bias of experts to [experts, n].
  Tensor c{};
  Tensor bias{};
  Activation activation = Activation::None;
  std::optional<DType> out_dtype{};  ///< Of a new D: by default x's.
  Rounding precision = Rounding::Full;
  /// Names a kernel, and some of its parameters, ahead of the config's rules.
  std::string kernel{};
  Parameters params{};
};

/// x is [..., m, k] or [k], and w is [..., k, n], as `transposed` gives it. The leading axes
/// broadcast. Two plain tensors come here where the options have this type.
[[nodiscard]] CUBEDOCK_API Tensor matmul(const Stream& stream, const Tensor& x, const Weights& w,
                                         const QuantizedMatmulOptions& options = {});
/// `d` may be C, but overlaps no other operand.
CUBEDOCK_API void matmul_into(const Stream& stream, const Tensor& d, const Tensor& x,
                              const Weights& w, const QuantizedMatmulOptions& options = {});

/// Multiplies each token by the experts that its slots name. x is [tokens, k] or [tokens, slots,
/// k], the weights are [experts, n, k], `experts` are integers [tokens, slots], and the result is
/// [tokens, slots, n]. An id that is negative or too large gives zeros.
[[nodiscard]] CUBEDOCK_API Tensor grouped_matmul(const Stream& stream, const Tensor& x,
                                                 const Weights& weights, const Tensor& experts,
                                                 const QuantizedMatmulOptions& options = {});
CUBEDOCK_API void grouped_matmul_into(const Stream& stream, const Tensor& d, const Tensor& x,
                                      const Weights& weights, const Tensor& experts,
                                      const QuantizedMatmulOptions& options = {});

}  // namespace cubedock

// The library's calls for MUL_MAT.
#pragma once

#include "graph/frame.hpp"

namespace cubedock::ggml {

/// ggml's own backends round the activations to suit the weights.
[[nodiscard]] Rounding rounding_for(Node product);
[[nodiscard]] bool is_all_f32(Node product);

/// Neighbouring matrices of x share one of the weights. C and the bias may be absent.
void multiply_batches(Frame& frame, Node product, const Tensor& d, const Tensor& c,
                      const Tensor& bias);

/// For the products of one matrix with several quantised ones. Those that it can compute in one
/// launch are moved to scratch memory, and their outputs are left unused.
void multiply_siblings(Frame& frame, std::span<const Node> nodes, std::span<const Tensor> outputs);

}  // namespace cubedock::ggml

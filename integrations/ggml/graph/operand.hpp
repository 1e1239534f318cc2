// ggml's tensors in cubedock's terms. Nothing here needs their memory to exist.
#pragma once

#include <cubedock/quantized.hpp>

#include <ggml.h>

#include <array>
#include <bit>
#include <optional>

namespace cubedock::ggml {

/// A tensor of ggml's. It is a leaf, a view, or the result of an operation on its sources.
using Node = const ggml_tensor*;

/// Outermost first, where ggml has the innermost first.
using Extents = std::array<std::uint64_t, 4>;

[[nodiscard]] std::optional<DType> dtype_for(ggml_type type);
[[nodiscard]] std::optional<BlockFormat> format_for(ggml_type type);

/// The tensor whose memory it has: itself, unless it is a view or was computed in place.
[[nodiscard]] inline Node root_of(Node node) {
  return node->view_src != nullptr ? node->view_src : node;
}

[[nodiscard]] Extents extents_of(Node node);

/// f32, f16 or bf16.
[[nodiscard]] bool has_floats(Node node);
/// A format that cubedock knows, with the blocks of a row side by side.
[[nodiscard]] bool has_blocks(Node node);
/// The same, in a format that it can write.
[[nodiscard]] bool can_quantize_to(Node node);
/// So many f32 values side by side, and no more.
[[nodiscard]] bool is_vector_of(Node node, std::int64_t count);
/// Whether both have the same elements in the same order, whatever their shapes.
[[nodiscard]] bool has_same_order(Node a, Node b);

[[nodiscard]] inline float real_parameter(Node node, int index) {
  return std::bit_cast<float>(node->op_params[index]);
}

/// Some of a root's elements. Unlike a tensor of ggml's, it can be narrowed and rearranged.
struct Operand {
  Operand(Node node);  // NOLINT(google-explicit-constructor)

  /// Whether both have the same element at each index.
  bool operator==(const Operand& other) const;

  Node root;
  Extents shape;
  Extents strides;  ///< In bytes, as is the offset from the root's start.
  std::uint64_t offset;
};

}  // namespace cubedock::ggml

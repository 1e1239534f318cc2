#include "graph/operand.hpp"

namespace cubedock::ggml {

std::optional<DType> dtype_for(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32: return DType::F32;
    case GGML_TYPE_F16: return DType::F16;
    case GGML_TYPE_BF16: return DType::BF16;
    case GGML_TYPE_I8: return DType::I8;
    case GGML_TYPE_I32: return DType::I32;
    case GGML_TYPE_I64: return DType::I64;
    default: return std::nullopt;
  }
}

std::optional<BlockFormat> format_for(ggml_type type) {
  switch (type) {
    case GGML_TYPE_Q4_0: return BlockFormat::Q4_0;
    case GGML_TYPE_Q4_1: return BlockFormat::Q4_1;
    case GGML_TYPE_Q5_0: return BlockFormat::Q5_0;
    case GGML_TYPE_Q5_1: return BlockFormat::Q5_1;
    case GGML_TYPE_Q8_0: return BlockFormat::Q8_0;
    case GGML_TYPE_Q4_K: return BlockFormat::Q4_K;
    case GGML_TYPE_Q5_K: return BlockFormat::Q5_K;
    case GGML_TYPE_Q6_K: return BlockFormat::Q6_K;
    case GGML_TYPE_MXFP4: return BlockFormat::MXFP4;
    default: return std::nullopt;
  }
}

Extents extents_of(Node node) {
  Extents extents{};
  std::reverse_copy(node->ne, node->ne + extents.size(), extents.begin());
  return extents;
}

bool has_floats(Node node) {
  return node->type == GGML_TYPE_F32 || node->type == GGML_TYPE_F16 || node->type == GGML_TYPE_BF16;
}

bool has_blocks(Node node) {
  return format_for(node->type) && node->nb[0] == ggml_type_size(node->type) &&
         node->ne[0] % ggml_blck_size(node->type) == 0;
}

bool can_quantize_to(Node node) { return has_blocks(node) && ggml_blck_size(node->type) == 32; }

bool is_vector_of(Node node, std::int64_t count) {
  return node->type == GGML_TYPE_F32 && node->ne[0] == count && ggml_nelements(node) == count &&
         ggml_is_contiguous(node);
}

bool has_same_order(Node a, Node b) {
  if (a->type != b->type || ggml_nelements(a) != ggml_nelements(b)) return false;
  return (ggml_is_contiguous(a) && ggml_is_contiguous(b)) ||
         (ggml_are_same_shape(a, b) && ggml_are_same_stride(a, b));
}

Operand::Operand(Node node)
    : root(root_of(node)),
      shape(extents_of(node)),
      strides{node->nb[3], node->nb[2], node->nb[1], node->nb[0]},
      offset(node->view_src != nullptr ? node->view_offs : 0) {}

bool Operand::operator==(const Operand& other) const {
  if (root != other.root || offset != other.offset || shape != other.shape) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

}  // namespace cubedock::ggml

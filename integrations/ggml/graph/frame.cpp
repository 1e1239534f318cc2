#include "graph/frame.hpp"

#include "backend/memory.hpp"

namespace cubedock::ggml {
namespace {

/// `elements` turns a distance in ggml's bytes into one in the buffer's elements.
template <class Elements>
Tensor view_in(const Buffer& buffer, std::uint64_t start, DType dtype, const Operand& operand,
               const Elements& elements) {
  Strides strides(operand.strides.size());
  std::ranges::transform(operand.strides, strides.begin(), elements);
  return {buffer,
          {dtype, Shape(operand.shape.begin(), operand.shape.end()), std::move(strides),
           start + elements(operand.offset) * size_of(dtype)}};
}

Tensor view_in_place(DType dtype, const Operand& operand) {
  return view_in(Memory::of(operand.root).plain(operand.root), Memory::offset_of(operand.root),
                 dtype, operand, [&](std::uint64_t bytes) { return bytes / size_of(dtype); });
}

}  // namespace

Tensor with_rank(const Tensor& tensor, std::size_t rank) {
  const Shape& shape = tensor.shape();
  return tensor.reshaped({shape.end() - static_cast<std::ptrdiff_t>(rank), shape.end()});
}

Tensor Frame::tensor(const Operand& operand) const {
  const Node root = operand.root;
  const auto moved = moved_.find(root);
  if (moved == moved_.end()) return view_in_place(dtype_for(root->type).value(), operand);
  const Tensor& home = moved->second;
  return view_in(
      home.buffer(), home.layout().offset, home.dtype(), operand, [&](std::uint64_t bytes) {
        return bytes / root->nb[1] * home.strides()[0] + bytes % root->nb[1] / root->nb[0];
      });
}

Tensor Frame::bytes(const Operand& operand) const {
  Operand rows = operand;
  rows.shape.back() =
      ggml_row_size(operand.root->type, static_cast<std::int64_t>(rows.shape.back()));
  rows.strides.back() = 1;
  return view_in_place(DType::U8, rows);
}

QuantizedTensor Frame::blocks(Node node) const {
  return {bytes(node), format_for(node->type).value()};
}

Weights Frame::weights(Node node, Shape leading) const {
  const Extents extents = extents_of(node);
  Shape shape = std::move(leading);
  shape.insert(shape.end(), extents.end() - 2, extents.end());
  const std::optional<BlockFormat> format = format_for(node->type);
  if (!format) return tensor(node).reshaped(shape);
  if (auto repacked = Memory::of(node).repacked(node, shape)) return std::move(*repacked);
  const Tensor rows = bytes(node);
  shape.back() = rows.shape().back();
  return QuantizedTensor{rows.reshaped(shape), *format};
}

Tensor Frame::scratch(DType dtype, const Shape& shape) {
  std::uint64_t size = size_of(dtype);
  for (const std::uint64_t extent : shape) size *= extent;
  scratch_size_ += size;
  // ggml's views count on rows with no padding, whatever `memory.layout` is.
  return {stream.allocate(size), {dtype, shape}};
}

bool Frame::may_move_apart(Node node) const {
  const Nodes::Private* root = nodes_.private_root(node);
  return root != nullptr && !root->is_updated && root->may_have_pitch;
}

void Frame::release_before(std::size_t position) {
  std::erase_if(moved_, [&](const auto& moved) {
    return nodes_.private_root(moved.first)->last_use < position;
  });
}

}  // namespace cubedock::ggml

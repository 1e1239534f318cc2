#include "backend/memory.hpp"

#include "backend/accelerator.hpp"

#include <ggml-backend-impl.h>

namespace cubedock::ggml {
namespace {

/// The format of a leaf that could be weights.
std::optional<BlockFormat> format_to_repack(Node node) {
  const bool is_leaf = node->op == GGML_OP_NONE && node->view_src == nullptr;
  if (!is_leaf || !has_blocks(node) || !ggml_is_contiguous(node)) return std::nullopt;
  return format_for(node->type);
}

Shape whole_shape(Node node) {
  const Extents extents = extents_of(node);
  return {extents.begin(), extents.end()};
}

}  // namespace

Memory& Memory::of(Node node) { return *static_cast<Memory*>(root_of(node)->buffer->context); }

std::uint64_t Memory::size_for(const Device& device, Node node) {
  const std::optional<BlockFormat> format = format_to_repack(node);
  if (!format) return ggml_nbytes(node);
  return QuantizedTensor::size_for(device, *format, whole_shape(node), Packing::Repacked);
}

Memory::Memory(Accelerator& owner, std::uint64_t size)
    : accelerator(owner), buffer_(owner.stream().allocate(size, Lifetime::Persistent)) {}

const Buffer& Memory::plain(Node node) {
  unpack(offset_of(node), ggml_nbytes(node));
  return buffer_;
}

Tensor Memory::bytes(Node node, std::uint64_t offset, std::uint64_t size) {
  return {plain(node), {DType::U8, {size}, {}, offset_of(node) + offset}};
}

std::optional<QuantizedTensor> Memory::repacked(Node node, const Shape& shape) const {
  const QuantizedTensor* found = find(node);
  if (found == nullptr) return std::nullopt;
  return QuantizedTensor{accelerator.device, buffer_, offset_of(node),
                         found->format(),    shape,   Packing::Repacked};
}

void Memory::write(Node node, std::uint64_t offset, std::span<const std::byte> source) {
  const bool is_whole = node->view_src == nullptr && source.size() == ggml_nbytes(node);
  // A graph's own buffer takes its inputs, and weights that pass through for a single use.
  if (is_whole && node->buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE)
    return accelerator.gather_upload(plain(node), offset_of(node), source,
                                     -source.size() % alignment);
  const Stream& stream = accelerator.stream();
  const std::optional<BlockFormat> format = format_to_repack(node);
  if (!is_whole || !format)
    return accelerator.upload(plain(node), offset_of(node) + offset, source);
  if (const QuantizedTensor* known = find(node)) return known->upload_blocks(stream, source);

  const std::uint64_t start = offset_of(node);
  QuantizedTensor weights{accelerator.device, buffer_,          start, *format,
                          whole_shape(node),  Packing::Repacked};
  unpack(start, weights.bytes().element_count());
  weights.upload_blocks(stream, source);
  if (weights.packing() == Packing::Plain) return;
  repacked_.emplace(start, std::move(weights));
  accelerator.forget_graphs();
}

void Memory::read(Node node, std::uint64_t offset, std::span<std::byte> destination) {
  const QuantizedTensor* weights = destination.size() == ggml_nbytes(node) ? find(node) : nullptr;
  if (weights != nullptr) return weights->download_blocks(accelerator.stream(), destination);
  accelerator.download(plain(node), offset_of(node) + offset, destination);
}

void Memory::clear(std::uint8_t value) {
  if (!repacked_.empty()) accelerator.forget_graphs();
  repacked_.clear();
  accelerator.stream().fill({buffer_, {DType::U8, {buffer_.size()}}}, value);
}

const QuantizedTensor* Memory::find(Node node) const {
  const auto found = repacked_.find(offset_of(node));
  if (found == repacked_.end() || !ggml_is_contiguous(node)) return nullptr;
  const QuantizedTensor& weights = found->second;
  const bool is_same = weights.format() == format_for(node->type) &&
                       weights.plain_size() == ggml_nbytes(node) &&
                       std::ranges::equal(std::span<const std::uint64_t>{weights.shape()}.last(2),
                                          std::span<const std::uint64_t>{extents_of(node)}.last(2));
  return is_same ? &weights : nullptr;
}

void Memory::unpack(std::uint64_t start, std::uint64_t size) {
  for (auto after = repacked_.lower_bound(start + size); after != repacked_.begin();) {
    const auto& [offset, weights] = *std::prev(after);
    if (offset + weights.bytes().element_count() <= start) return;
    std::vector<std::byte> blocks(weights.plain_size());
    weights.download_blocks(accelerator.stream(), blocks);
    accelerator.stream().upload_into(buffer_, blocks, offset);
    repacked_.erase(std::prev(after));
    accelerator.forget_graphs();
  }
}

}  // namespace cubedock::ggml

// The memory behind one of ggml's buffers.
#pragma once

#include "graph/operand.hpp"

#include <map>

namespace cubedock::ggml {

class Accelerator;

/// A quantised tensor that is written whole is repacked for the products. ggml never sees that:
/// any use that needs its plain blocks first brings those back.
///
/// The caller holds the accelerator's lock.
class Memory {
 public:
  /// ggml is given addresses from here on. They are never followed.
  static constexpr std::uintptr_t base = 1 << 16;
  /// Of tensors: that of cubedock's own buffers.
  static constexpr std::size_t alignment = 256;

  [[nodiscard]] static Memory& of(Node node);
  [[nodiscard]] static std::uint64_t offset_of(Node node) {
    return reinterpret_cast<std::uintptr_t>(node->data) - base;
  }
  /// With room to repack it.
  [[nodiscard]] static std::uint64_t size_for(const Device& device, Node node);

  Memory(Accelerator& owner, std::uint64_t size);

  /// The buffer, in which the node's bytes are as ggml lays them out.
  [[nodiscard]] const Buffer& plain(Node node);
  /// So many of those bytes, from `offset` in the node.
  [[nodiscard]] Tensor bytes(Node node, std::uint64_t offset, std::uint64_t size);
  /// The node in that shape, if it is repacked.
  [[nodiscard]] std::optional<QuantizedTensor> repacked(Node node, const Shape& shape) const;

  void write(Node node, std::uint64_t offset, std::span<const std::byte> source);
  void read(Node node, std::uint64_t offset, std::span<std::byte> destination);
  void clear(std::uint8_t value);

  Accelerator& accelerator;

 private:
  /// Null unless the node is exactly one of those that are repacked.
  [[nodiscard]] const QuantizedTensor* find(Node node) const;
  void unpack(std::uint64_t start, std::uint64_t size);

  Buffer buffer_;
  std::map<std::uint64_t, QuantizedTensor> repacked_;  ///< By their offsets.
};

}  // namespace cubedock::ggml

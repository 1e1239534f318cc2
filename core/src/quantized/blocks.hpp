// Blocks in a kernel: loading and storing their parts, in any arrangement.
//
// A step passes the bytes twice, as `as_bodies` and `as_heads` give them. For a plain Q8_0 cache:
//
//   const quantized::Block block{{BlockFormat::Q8_0}, bodies, heads, {batch}, key, column / 32};
//   const std::vector<lang::Value<>> values = decode(block, 0).values();
#pragma once

#include "execution/tensors/view.hpp"
#include "quantized/formats.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/tensor.hpp>

#include <map>
#include <vector>

namespace cubedock::detail::quantized {

/// The same bytes, in the widest elements that their alignment allows for that part of a block.
[[nodiscard]] View as_bodies(const View& bytes, const Arrangement& arrangement);
[[nodiscard]] View as_heads(const View& bytes, const Arrangement& arrangement);

/// Each is a u32.
using Words = std::vector<lang::Value<>>;

/// The low 16 bits of a u32 as an f16, which is given as an f32; and the way back.
[[nodiscard]] lang::Value<> from_half_bits(const lang::Value<>& word);
[[nodiscard]] lang::Value<> half_bits(const lang::Value<>& real);

/// One block of one row. It keeps what it has loaded, so use it within one body only.
class Block {
 public:
  /// `leading` has an index for each axis before the groups.
  Block(const Arrangement& arrangement, const lang::Tensor<>& bodies, const lang::Tensor<>& heads,
        const std::vector<lang::Index>& leading, const lang::Index& row, const lang::Index& number);

  [[nodiscard]] BlockFormat format() const { return arrangement_.format; }

  /// A field of the head, as a u32.
  [[nodiscard]] lang::Value<> field(int index) const;
  /// The four words of a piece of the body.
  [[nodiscard]] Words piece(const lang::Index& index) const;

  /// Calls `read`, for which all is zeros, and loads what it asked for. Work between this and the
  /// real reading then hides the wait.
  void load_ahead(const lang::Body& read);

  void store(const Words& fields, const Words& body) const;

 private:
  /// Calls `visit(indices, width, byte)` for each access that a field or a piece takes.
  template <class Visit>
  void visit_field(int index, const Visit& visit) const;
  template <class Visit>
  void visit_piece(const lang::Index& index, const Visit& visit) const;
  [[nodiscard]] std::vector<lang::Operand> indices(const lang::Index& last) const;

  Arrangement arrangement_;
  lang::Tensor<> bodies_, heads_;
  std::vector<lang::Index> outer_;
  lang::Index row_in_group_, number_;
  mutable std::map<int, lang::Value<>> fields_;
  mutable std::map<std::uint32_t, Words> pieces_;  ///< By the value in the trace that is the index.
  bool is_ahead_ = false;
};

}  // namespace cubedock::detail::quantized

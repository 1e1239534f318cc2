// The sizes of each format's blocks, and where their bytes lie in memory.
#pragma once

#include <cubedock/quantized.hpp>

#include <algorithm>
#include <array>

namespace cubedock::detail::quantized {

/// The values that are decoded together, and the bytes that are loaded together.
inline constexpr int strip_size = 32, piece_size = 16;

/// A block is a *body* of whole pieces, and a *head* of the few other bytes.
struct BlockInfo {
  int values;
  int head_size;
  int body_size;
  bool head_is_last = false;

  [[nodiscard]] constexpr int size() const { return head_size + body_size; }
  [[nodiscard]] constexpr int strips() const { return values / strip_size; }
  /// A head consists of *fields* of this size.
  [[nodiscard]] constexpr int field_size() const { return head_size == 1 ? 1 : 2; }
};

[[nodiscard]] constexpr BlockInfo info_of(BlockFormat format) {
  constexpr std::array<BlockInfo, 12> infos{{{32, 2, 16},
                                             {32, 4, 16},
                                             {32, 6, 16},
                                             {32, 8, 16},
                                             {32, 2, 32},
                                             {256, 0, 144},
                                             {256, 0, 176},
                                             {256, 2, 208, true},
                                             {32, 1, 16},
                                             {32, 4, 16},
                                             {64, 4, 32},
                                             {128, 4, 64}}};
  return infos.at(static_cast<std::size_t>(format));
}

/// The fact `packing`: plain, or repacked for a kind of device.
enum class PackedFor : std::uint8_t { None, Gpu, Cpu };

constexpr std::string_view to_string(PackedFor packing) {
  return name_of(packing, "plain", "gpu", "cpu");
}

/// Rows form *groups*, and a group's memory is one block of all its rows after the other. Within
/// that, the rows take turns with a *chunk* of their bodies, and then with a field of their heads.
/// So units that have neighbouring rows read neighbouring addresses. A plain group is one row.
struct Arrangement {
  BlockFormat format = BlockFormat::Q4_0;
  std::uint16_t group_rows = 1;
  std::uint16_t chunk_size = piece_size;

  /// For n rows. It is plain where whole groups would take over 5% more.
  [[nodiscard]] static Arrangement of(BlockFormat format, PackedFor packing, std::uint64_t n);

  [[nodiscard]] constexpr PackedFor packing() const {
    if (is_plain()) return PackedFor::None;
    return chunk_size == piece_size ? PackedFor::Gpu : PackedFor::Cpu;
  }

  [[nodiscard]] constexpr BlockInfo info() const { return info_of(format); }
  [[nodiscard]] constexpr bool is_plain() const { return group_rows == 1; }
  /// These three are of one block of a group, in bytes.
  [[nodiscard]] constexpr int stride() const { return group_rows * info().size(); }
  [[nodiscard]] constexpr int body_start() const { return has_head_first() ? info().head_size : 0; }
  [[nodiscard]] constexpr int head_start() const {
    return has_head_first() ? 0 : group_rows * info().body_size;
  }

  /// Where a byte of a plain block is, from the start of that block of the group.
  [[nodiscard]] constexpr int position(int row_in_group, int byte) const {
    const BlockInfo block = info();
    const bool is_in_head = block.head_is_last ? byte >= block.body_size : byte < block.head_size;
    const Arrangement plain{format};
    const int within = byte - (is_in_head ? plain.head_start() : plain.body_start());
    const int turn = is_in_head ? block.field_size() : chunk_size;
    return (is_in_head ? head_start() : body_start()) +
           (within / turn * group_rows + row_in_group) * turn + within % turn;
  }
  /// The shape of the bytes: the leading axes, the groups, and a group's bytes. Throws unless the
  /// shape has rows of whole blocks.
  [[nodiscard]] Shape bytes_shape(const Shape& shape) const;

 private:
  [[nodiscard]] constexpr bool has_head_first() const { return is_plain() && !info().head_is_last; }
};

}  // namespace cubedock::detail::quantized

namespace cubedock {

struct QuantizedAccess {
  static detail::quantized::Arrangement arrangement(const QuantizedTensor& w) {
    return {w.format_, static_cast<std::uint16_t>(w.group_rows_),
            static_cast<std::uint16_t>(w.chunk_size_)};
  }
};

}  // namespace cubedock

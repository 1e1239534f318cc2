// Device memory of over 4 GiB, of which only small pieces are touched.
#pragma once

#include "objects.hpp"

#include <set>

namespace cubedock::conform {

/// The least offset that takes more than 32 bits.
inline constexpr std::uint64_t far = std::uint64_t{1} << 32;

/// Pieces of `size` bytes, each `pitch` after the last.
struct Spread {
  std::uint64_t offset = 0, size = 0, count = 1, pitch = 0;

  /// Whole mebibytes apart, so that the last piece is over 4 GiB from the first.
  [[nodiscard]] static Spread over_4_gib(std::uint64_t offset, std::uint64_t size,
                                         std::uint64_t count) {
    return {offset, size, count, (far / mebibyte / (count - 1) + 1) * mebibyte};
  }
};

class FarMemory {
 public:
  /// An allocation, or else a range of virtual memory. Throws `Skip` where neither is to be had.
  explicit FarMemory(const Subject& subject);

  [[nodiscard]] cubedock_address at(std::uint64_t offset) const { return memory_.at(offset); }

  /// Both queue copies between the pieces and bytes that lie together. Scatter to a piece first.
  void scatter(const Stream& stream, const Spread& to, cubedock_address from);
  void gather(const Stream& stream, cubedock_address to, const Spread& from) const;

 private:
  void back(std::uint64_t offset, std::uint64_t size);

  const Subject& subject_;
  Memory memory_;
  std::uint64_t granule_ = 0;  ///< Of a range.
  std::set<std::uint64_t> committed_;
};

}  // namespace cubedock::conform

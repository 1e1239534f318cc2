// As much of MessagePack as the metadata of AMD's code objects needs.
#pragma once

#include "cuda_hip/code/bytes.hpp"

namespace cubedock::gpu {

/// Reads values in order. Each call takes one whole value.
class MessagePack {
 public:
  explicit MessagePack(std::string_view bytes) : bytes_(bytes) {}

  std::uint64_t number() { return next().number; }
  std::string_view text() { return next().text; }

  void skip() {
    for (std::uint64_t left = 1; left > 0; --left) left += next().members;
  }

  /// For an array. `visit()` must take the element.
  void for_each(const auto& visit) {
    for (std::uint64_t left = next().members; left > 0; --left) visit();
  }

  /// For a map. `visit(key)` may take the value, which is skipped otherwise.
  void for_each_key(const auto& visit) {
    for (std::uint64_t left = next().members / 2; left > 0; --left) {
      const std::string_view key = text();
      const std::uint64_t before = position_;
      visit(key);
      if (position_ == before) skip();
    }
  }

 private:
  struct Item {
    std::uint64_t number = 0;
    std::string_view text{};
    std::uint64_t members = 0;  ///< The values that follow and belong to it.
  };

  std::string_view take(std::uint64_t size) {
    const std::string_view taken = part_of(bytes_, position_, size);
    position_ += size;
    return taken;
  }

  std::uint64_t big_endian(unsigned size) {
    std::uint64_t value = 0;
    for (const char byte : take(size)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }

  Item next() {
    const std::uint64_t tag = big_endian(1);
    if (tag < 0x80 || tag >= 0xe0 || tag == 0xc0 || tag == 0xc2 || tag == 0xc3) return {tag};
    if (tag < 0x90) return {.members = 2 * (tag - 0x80)};
    if (tag < 0xa0) return {.members = tag - 0x90};
    if (tag < 0xc0) return {.text = take(tag - 0xa0)};
    if (tag >= 0xcc && tag <= 0xd3) return {big_endian(1U << tag % 4)};
    if (tag >= 0xd9 && tag <= 0xdb) return {.text = take(big_endian(1U << (tag - 0xd9)))};
    if (tag >= 0xdc) return {.members = big_endian(2U << tag % 2) * (tag >= 0xde ? 2 : 1)};
    refuse_code("it is damaged: its metadata is malformed");
  }

  std::string_view bytes_;
  std::uint64_t position_ = 0;
};

}  // namespace cubedock::gpu

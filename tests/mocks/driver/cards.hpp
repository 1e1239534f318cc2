// The figures of one card of each architecture.
#pragma once

#include "driver/failure.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace cubedock::mock {

struct Card {
  std::string_view target;
  int major, minor, plane_size, multiprocessors;
  int shared_kib_per_cube;
  int f64_ratio = 0;  ///< Only CUDA tells it.

  [[nodiscard]] unsigned architecture() const { return 10 * major + minor; }
  [[nodiscard]] unsigned shared_memory_size() const { return 1024 * shared_kib_per_cube; }
};

inline Card card_of(std::string_view target) {
  constexpr auto cards = std::to_array<Card>({
      {"sm_70", 7, 0, 32, 80, 96, 2},
      {"sm_75", 7, 5, 32, 40, 64, 32},
      {"sm_80", 8, 0, 32, 108, 163, 2},
      {"sm_89", 8, 9, 32, 128, 99, 64},
      {"sm_90", 9, 0, 32, 132, 227, 2},
      {"sm_100", 10, 0, 32, 148, 227, 2},
      {"sm_120", 12, 0, 32, 170, 99, 64},
      {"gfx803", 8, 0, 64, 36, 64},
      {"gfx908", 9, 0, 64, 120, 64},
      {"gfx90a", 9, 0, 64, 110, 64},
      {"gfx942", 9, 4, 64, 304, 64},
      {"gfx950", 9, 5, 64, 256, 160},
      {"gfx1030", 10, 3, 32, 40, 64},
      {"gfx1100", 11, 0, 32, 48, 64},
      {"gfx1201", 12, 0, 32, 32, 64},
  });
  const auto card = std::ranges::find(cards, target, &Card::target);
  require(card != cards.end(), "the mock knows no such card", Status::InvalidDevice);
  return *card;
}

}  // namespace cubedock::mock

// How many cubes a launch has, and how large. Header-only, so that plugins use it too.
#pragma once

#include <cubedock/error.hpp>
#include <cubedock/sdk/detail/divide_up.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

namespace cubedock {

struct CubeCount {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  friend bool operator==(const CubeCount&, const CubeCount&) = default;
};

/// The units of a cube along each axis.
struct CubeSize {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  friend bool operator==(const CubeSize&, const CubeSize&) = default;
};

/// Spreads a number of cubes over three axes within a device's limits, with as few to spare as a
/// short search finds. A cube's index is x + count.x * (y + count.y * z).
class CubeCountSelection {
 public:
  enum class Kind : std::uint8_t { Exact, Approx };

  /// Throws when `cubes` exceeds the product of the limits.
  CubeCountSelection(std::uint64_t cubes, CubeCount limits) : requested_(cubes), total_(cubes) {
    using sdk::detail::divide_up;
    if (cubes <= limits.x) {
      count_.x = static_cast<std::uint32_t>(cubes);
      return;
    }
    const std::uint64_t layer = std::uint64_t{limits.x} * limits.y;
    if (layer == 0 || divide_up(cubes, layer) > limits.z) {
      throw Error(ErrorCode::InvalidArgument,
                  "cannot launch " + std::to_string(cubes) + " cubes: the device's limit is " +
                      std::to_string(limits.x) + " x " + std::to_string(limits.y) + " x " +
                      std::to_string(limits.z));
    }
    total_ = 0;
    for_each_divisor(divide_up(cubes, layer), limits.z, [&](std::uint64_t z) {
      const std::uint64_t per_layer = divide_up(cubes, z);
      for_each_divisor(divide_up(per_layer, limits.x), limits.y,
                       [&](std::uint64_t y) { consider(divide_up(per_layer, y), y, z); });
    });
    consider_halving(limits);
  }

  [[nodiscard]] Kind kind() const { return has_idle() ? Kind::Approx : Kind::Exact; }
  /// Whether more cubes launch than were asked for, so that the kernel must check its index.
  [[nodiscard]] bool has_idle() const { return total_ != requested_; }
  /// The number of cubes that launch.
  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] CubeCount cube_count() const { return count_; }
  operator CubeCount() const { return count_; }  // NOLINT(google-explicit-constructor)

 private:
  template <class Function>
  void for_each_divisor(std::uint64_t least, std::uint64_t limit, const Function& function) {
    constexpr std::uint64_t tries = 16;
    for (std::uint64_t d = least; d <= std::min(limit, least + tries) && has_idle(); ++d) {
      function(d);
    }
  }

  /// CubeCL's answer, where it is valid, so that the result is never worse than it.
  void consider_halving(CubeCount limits) {
    using sdk::detail::divide_up;
    std::uint64_t x = requested_;
    std::uint64_t y = 1;
    std::uint64_t z = 1;
    for (; x > limits.x && y >> 63 == 0; y *= 2) x = divide_up(x, 2);
    for (; y > limits.y; z *= 2) y = divide_up(y, 2);
    if (x <= limits.x && z <= limits.z) consider(x, y, z);
  }

  void consider(std::uint64_t x, std::uint64_t y, std::uint64_t z) {
    std::uint64_t total = 0;
    if (__builtin_mul_overflow(x * y, z, &total)) total = std::numeric_limits<std::uint64_t>::max();
    if (total_ != 0 && total >= total_) return;
    total_ = total;
    count_ = {static_cast<std::uint32_t>(x), static_cast<std::uint32_t>(y),
              static_cast<std::uint32_t>(z)};
  }

  std::uint64_t requested_;
  std::uint64_t total_;
  CubeCount count_;
};

}  // namespace cubedock

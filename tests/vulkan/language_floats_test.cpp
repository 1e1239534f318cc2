// What the language promises of floats, and Vulkan does not.
#include "../lang/subnormals.hpp"
#include "fixture.hpp"
#include "interposed.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace cubedock::test {
namespace {

template <class T>
bool is_same_float(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Every pair of some special values, and then pairs from the whole range.
template <class T>
std::array<std::vector<T>, 2> draw_operands(std::size_t count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special{0,
                         1,
                         3,
                         6,
                         Limits::min(),
                         Limits::max(),
                         Limits::max() / 3,
                         49,
                         Limits::infinity(),
                         Limits::quiet_NaN()};
  for (const T value : std::vector{special}) special.push_back(-value);
  std::array<std::vector<T>, 2> sides;
  for (std::size_t i = 0; i < special.size() * special.size(); ++i) {
    sides[0].push_back(special[i / special.size()]);
    sides[1].push_back(special[i % special.size()]);
  }
  std::mt19937_64 random{1};
  std::uniform_int_distribution exponent{Limits::min_exponent - Limits::digits,
                                         Limits::max_exponent - 1};
  for (std::vector<T>& side : sides) {
    while (side.size() < count) {
      side.push_back(
          std::ldexp(std::uniform_real_distribution<T>{-2, 2}(random), exponent(random)));
    }
  }
  return sides;
}

template <class T>
bool fuses(const Rig& rig) {
  const auto residue = [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    out(0) = lang::fma(x(0), x(1), -1);
  };
  constexpr T step = std::numeric_limits<T>::epsilon();
  return rig.run<T>(1, {}, residue, rig.put(std::vector<T>{1 + step, 1 - step}))[0] != 0;
}

/// Those that meet a subnormal number count only where the device keeps these.
template <class T>
void check_quotients_and_roots(const Rig& rig) {
  constexpr std::size_t count = 1 << 16;
  const auto [a, b] = draw_operands<T>(count);
  const auto compute = [](const lang::Tensor<>& out, const lang::Tensor<>& x,
                          const lang::Tensor<>& y) {
    const auto i = lang::absolute_pos();
    out(i) = x(i) / y(i);
    out(count + i) = lang::sqrt(x(i));
  };
  const std::vector<T> seen =
      rig.run<T>(2 * count, {count / 64, {64}}, compute, rig.put(a), rig.put(b));
  const auto is_tiny = [](T x) { return std::fpclassify(x) == FP_SUBNORMAL; };
  const bool counts_tiny = keeps_subnormals<T>(rig);

  const int tolerated_steps = fuses<T>(rig) ? 0 : 2;
  int wrong = 0;
  for (std::size_t at = 0; at < 2 * count && wrong < 5; ++at) {
    const T x = a[at % count], y = at < count ? b[at] : 1;
    const T expected = at < count ? x / y : std::sqrt(x);
    if (!counts_tiny && (is_tiny(x) || is_tiny(y) || is_tiny(expected))) continue;
    T found = seen[at];
    // A subnormal quotient may be rounded twice.
    for (int step = is_tiny(expected) ? -1 : 0; step < tolerated_steps; ++step) {
      if (std::isfinite(expected) && expected != 0) found = std::nextafter(found, expected);
    }
    if (is_same_float(found, expected)) continue;
    ++wrong;
    UNSCOPED_INFO(std::hexfloat << (at < count ? "quotient " : "root ") << x << ", " << y << " is "
                                << seen[at] << ", not " << expected);
  }
  CHECK(wrong == 0);
}

DEVICE_TEST_CASE("quotients and roots are correctly rounded over the whole range", "[lang]") {
  need_vulkan(device);
  check_quotients_and_roots<float>(Rig{device});
  check_quotients_and_roots<double>(Rig{device});
}

DEVICE_TEST_CASE("the quotients and roots that a card gets hold on lavapipe too", "[lang]") {
  need_software(device);
  const Pretence card{
      [](const Claims& claims) { claims.properties12->driverID = VK_DRIVER_ID_MESA_RADV; }};
  const Rig rig{Runtime{base_config("vulkan")}.device()};
  check_quotients_and_roots<float>(rig);
  check_quotients_and_roots<double>(rig);
}

DEVICE_TEST_CASE("every f16 widens exactly, and what lies between two rounds to even", "[lang]") {
  need_vulkan(device);
  const Rig rig{device};
  const auto convert = [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    out(lang::absolute_pos()) = x(lang::absolute_pos());
  };
  std::vector<Float16> halves;
  Floats singles{65519.996F, 65520, 1e30F, 0x1p-25F, 0x1.000002p-25F, -1e-30F, 1e-40F};
  for (std::uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float value =
        halves.emplace_back(std::bit_cast<Float16>(static_cast<std::uint16_t>(bits)));
    const float tie = (value + std::bit_cast<Float16>(static_cast<std::uint16_t>(bits + 1))) / 2;
    singles.insert(singles.end(),
                   {value, tie, std::nextafter(tie, 0.F), std::nextafter(tie, 2 * tie)});
  }
  const lang::LaunchOptions options{singles.size() / 64 + 1, {64}};
  const Floats widened = rig.run<float>(halves.size(), options, convert, rig.put(halves));
  const std::vector<Float16> narrowed =
      rig.run<Float16>(singles.size(), options, convert, rig.put(singles));
  CHECK(std::ranges::equal(widened, halves, is_same_float<float>));
  CHECK(std::ranges::equal(narrowed, singles, [](float found, float given) {
    return is_same_float<float>(found, Float16{given});
  }));
}

}  // namespace
}  // namespace cubedock::test

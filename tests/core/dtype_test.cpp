#include <cubedock/dtype.hpp>

#include <catch2/catch_template_test_macros.hpp>

#include <cmath>

namespace cubedock {
namespace {

template <class T>
T from_bits(unsigned bits) {
  T value{};
  value.bits = static_cast<decltype(value.bits)>(bits);
  return value;
}

TEMPLATE_TEST_CASE("a small float rounds to the nearest value, and ties to even", "[dtype]",
                   Float16, BFloat16, Float8E4M3) {
  constexpr unsigned sign = 1U << (8 * sizeof(TestType) - 1);
  unsigned wrong = 0;
  for (unsigned bits = 0; std::isfinite(float{from_bits<TestType>(bits + 1)}); ++bits) {
    const double low = from_bits<TestType>(bits);
    const double high = from_bits<TestType>(bits + 1);
    const double middle = (low + high) / 2;
    const bool right = low < high && TestType{low}.bits == bits &&
                       TestType{-low}.bits == (bits | sign) &&
                       TestType{std::nextafter(middle, low)}.bits == bits &&
                       TestType{std::nextafter(middle, high)}.bits == bits + 1 &&
                       TestType{middle}.bits == bits + bits % 2;
    wrong += right ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(std::isnan(float{TestType{NAN}}));
  CHECK(TestType{1e-300}.bits == 0);
}

TEST_CASE("the formats have their known values", "[dtype]") {
  CHECK(Float16{1.5}.bits == 0x3e00);
  CHECK(Float16{65504}.bits == 0x7bff);
  CHECK(Float16{65520}.bits == 0x7c00);
  CHECK(float{from_bits<Float16>(1)} == 0x1p-24F);
  CHECK(BFloat16{-3}.bits == 0xc040);
  CHECK(std::isinf(float{BFloat16{1e39}}));
  CHECK(Float8E4M3{1}.bits == 0x38);
  CHECK(float{Float8E4M3{INFINITY}} == 448);
  CHECK(float{from_bits<Float8E4M3>(1)} == 0x1p-9F);
}

TEST_CASE("a value that no double holds is rounded once", "[dtype]") {
  constexpr std::int64_t top = std::int64_t{1} << 60;
  CHECK(element_cast<float>(top + (top >> 24) + 1) == 0x1.000002p60F);
  CHECK(float{BFloat16{top + (top >> 8) + 1}} == 0x1.02p60F);
  CHECK(float{BFloat16{top + (top >> 8)}} == 0x1p60F);
  CHECK(float{element_cast<BFloat16>(-(top + 3 * (top >> 8) - 1))} == -0x1.02p60F);
  CHECK(float{element_cast<BFloat16>(UINT64_MAX)} == 0x1p64F);
  CHECK(element_cast<double>(top + 1) == 0x1p60);
  CHECK(float{Float16{1 + 0x1p-11L + 0x1p-60L}} == 1 + 0x1p-10F);
  CHECK(element_cast<std::int32_t>(3 - 0x1p-60L) == 2);
  CHECK(element_cast<std::int32_t>(INT64_MIN) == INT32_MIN);
  CHECK(std::isinf(float{Float16{0x1p2000L}}));
}

TEST_CASE("integers truncate and saturate", "[dtype]") {
  CHECK(element_cast<std::int8_t>(-2.9) == -2);
  CHECK(element_cast<std::int8_t>(300) == 127);
  CHECK(element_cast<std::int32_t>(-1e20) == INT32_MIN);
  CHECK(element_cast<std::int32_t>(NAN) == 0);
}

}  // namespace
}  // namespace cubedock

#include <cubedock/cube_count.hpp>

#include <catch2/catch_test_macros.hpp>

#include <random>

namespace cubedock {
namespace {

constexpr CubeCount usual{65535, 65535, 65535};

CubeCountSelection checked(std::uint64_t cubes, CubeCount limits) {
  const CubeCountSelection selection{cubes, limits};
  const CubeCount count = selection;
  CAPTURE(cubes, limits.x, limits.y, limits.z, count.x, count.y, count.z);
  REQUIRE((count.x <= limits.x && count.y <= limits.y && count.z <= limits.z));
  REQUIRE(selection.total() == std::uint64_t{count.x} * count.y * count.z);
  REQUIRE(selection.total() >= cubes);
  REQUIRE(selection.has_idle() == (selection.total() != cubes));
  REQUIRE(selection.has_idle() == (selection.kind() == CubeCountSelection::Kind::Approx));
  return selection;
}

TEST_CASE("cubes spread within the limits", "[cube_count]") {
  CHECK(checked(0, usual).total() == 0);
  CHECK(checked(65536, usual).total() == 65536);
  CHECK(checked(65537, usual).total() == 65538);
  CHECK(checked(1000003, usual).total() <= 1000016);
  CHECK(checked(UINT32_MAX, usual).total() <= 1ULL << 32);
  CHECK(checked(2048, {32, 32, 32}).total() == 2048);
  CHECK(checked(3177, {48, 32, 16}).total() <= 3200);
  CHECK(checked(27, {3, 3, 3}).cube_count() == CubeCount{3, 3, 3});
  CHECK(checked(100, {10, 10, 1}).cube_count() == CubeCount{10, 10, 1});
  CHECK_THROWS_AS(CubeCountSelection(32769, {32, 32, 32}), Error);
  CHECK_THROWS_AS(CubeCountSelection(1, {0, 1, 1}), Error);
}

TEST_CASE("any count that fits is covered, with no more cubes than halving gives", "[cube_count]") {
  std::mt19937_64 random{1};
  const auto limit = [&] {
    return static_cast<std::uint32_t>(1 + random() % (2U << random() % 16));
  };
  for (int round = 0; round < 5000; ++round) {
    const CubeCount limits{limit(), limit(), limit()};
    const std::uint64_t most = std::uint64_t{limits.x} * limits.y * limits.z;
    const std::uint64_t cubes = round % 10 == 0 ? most : 1 + random() % most;
    const std::uint64_t total = checked(cubes, limits).total();
    REQUIRE_THROWS_AS(CubeCountSelection(most + 1, limits), Error);

    std::uint64_t x = cubes, y = 1, z = 1;
    for (; x > limits.x; y *= 2) x = (x + 1) / 2;
    for (; y > limits.y; z *= 2) y = (y + 1) / 2;
    if (z <= limits.z) REQUIRE(total <= x * y * z);
  }
}

}  // namespace
}  // namespace cubedock

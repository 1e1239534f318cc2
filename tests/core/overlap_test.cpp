#include "execution/tensors/overlap.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <random>
#include <set>

namespace cubedock::detail {
namespace {

std::multiset<std::uint64_t> bytes_in(const View& view) {
  std::multiset<std::uint64_t> bytes;
  for_each_index(view.shape, view.rank, [&](const Extents& index) {
    for (std::uint64_t byte = 0; byte < size_of(view.dtype); ++byte) {
      bytes.insert(view.offset + offset_of(view, index) + byte);
    }
  });
  return bytes;
}

TEST_CASE("overlap agrees with a comparison of every byte", "[overlap]") {
  Block block;
  std::mt19937_64 random{2};
  const auto random_view = [&] {
    View view{.block = &block, .dtype = all_dtypes[random() % 5], .rank = random() % 4};
    view.offset = random() % 24 * size_of(view.dtype);
    for (std::size_t axis = 0; axis < view.rank; ++axis) {
      view.shape[axis] = 1 + random() % 4;
      view.strides[axis] = random() % 14;
    }
    return view;
  };
  for (int round = 0; round < 4000; ++round) {
    CAPTURE(round);
    const View a = random_view();
    const View b = random_view();
    const auto of_a = bytes_in(a);
    const auto is_in_a = [&](std::uint64_t byte) { return of_a.contains(byte); };
    REQUIRE(overlap(a, b) == std::ranges::any_of(bytes_in(b), is_in_a));
    if (std::ranges::adjacent_find(of_a) != of_a.end()) REQUIRE(overlaps_itself(a));
  }
}

TEST_CASE("column ranges of a huge matrix do not overlap", "[overlap]") {
  Block block;
  const View whole{&block, 0, DType::F16, 3, {5000, 100'000, 4097}, {500'000'000, 4104, 1}};
  View left = whole;
  View right = whole;
  left.narrow(2, 0, 2048);
  right.narrow(2, 2048, 4097);
  CHECK_FALSE(overlap(left, right));
  CHECK_FALSE(overlaps_itself(right));
  CHECK(overlap(whole, right));
}

}  // namespace
}  // namespace cubedock::detail

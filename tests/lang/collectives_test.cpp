#include "rig.hpp"

#include <algorithm>
#include <random>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("planes and cubes of any size reduce, shuffle and vote", "[lang]") {
  const Rig rig{device};
  const std::int64_t lanes = rig.plane_size();
  const lang::Kernel gather{"gather", [](const lang::Tensor<std::int64_t>& out) {
    const auto unit = lang::unit_pos();
    const auto own = (unit + 1) << 32;
    lang::Variable<float> repeated = 0;
    lang::for_range(out.shape(1), [&](const auto& i) {
      repeated += lang::cube_max(lang::cast<float>(unit + i));
    });
    out.vector(8, unit, 0) = lang::vector(
        {lang::plane_sum(own), lang::plane_min(own), lang::cube_sum(own), lang::cube_min(-own),
         lang::cast<std::int64_t>(repeated), lang::plane_shuffle(own, lang::lane_pos() + 1),
         lang::plane_ballot(unit % 3 == 0),
         lang::select(lang::plane_any(unit == 0), 1, 0) +
             lang::select(lang::plane_all(unit != 0), 2, 0)});
  }};
  for (const std::int64_t units : {1, 5, 64, 100, 256}) {
    CAPTURE(units);
    const Tensor out = rig.blank<std::int64_t>({static_cast<std::uint64_t>(units), 8});
    gather(rig.stream, {.cube_size = {static_cast<std::uint32_t>(units)}}, out);
    Longs expected;
    for (std::int64_t unit = 0; unit < units; ++unit) {
      const std::int64_t first = unit / lanes * lanes, end = std::min(first + lanes, units);
      std::int64_t ballot = 0;
      for (std::int64_t other = first; other < end; ++other)
        ballot |= std::int64_t{other % 3 == 0} << (other - first);
      expected.insert(expected.end(),
                      {(first + 1 + end) * (end - first) / 2 << 32, (first + 1) << 32,
                       (units + 1) * units / 2 << 32, -(units << 32), 8 * (units - 1) + 28,
                       unit + 1 < end ? (unit + 2) << 32 : 0, ballot, first == 0 ? 1 : 2});
    }
    CHECK(rig.get<std::int64_t>(out) == expected);
  }
}

DEVICE_TEST_CASE("narrow types are summed in 32 bits", "[lang]") {
  const auto total = [](const lang::Tensor<float>& out) {
    out(0) = lang::cube_sum(lang::cast<BFloat16>(lang::select(lang::unit_pos() == 0, 512, 1)));
  };
  CHECK(Rig{device}.run<float>(1, {.cube_size = {129}}, total) == Floats{640});
  const auto large = [](const lang::Tensor<float>& out) {
    const auto half = lang::cast<Float16>(30000);
    out(0) = lang::cube_sum(half);
    out(1) = lang::vector_sum(lang::vector({half, half, half}));
    out(2) = lang::cast<float>(lang::cube_sum(lang::cast<std::int8_t>(100)));
  };
  CHECK(Rig{device}.run<float>(3, {.cube_size = {4}}, large) == Floats{120000, 90000, 400});
}

/// A plane for each tile of the result, straight from the tensors.
void multiply_tiles(const lang::Tensor<>& c, const lang::Tensor<>& a, const lang::Tensor<>& b) {
  const auto row = lang::cube_pos(1) * 32 + lang::plane_pos() * 16, column = lang::cube_pos(0) * 16;
  lang::Tile sum = c.dtype() == DType::F32 ? lang::Tile{c, {row, column}} : lang::Tile{1};
  lang::for_range(0, a.shape(1), 16, [&](const auto& k) {
    // What a sum held before a load counts for nothing.
    if (c.dtype() == DType::F32) {
      lang::when(k == 0, [&] {
        sum.add_product({a, {row, k}}, {b, {k, column}});
        sum.load(c, {row, column});
      });
    }
    sum.add_product({a, {row, k}}, {b, {k, column}});
  });
  sum.store(c, {row, column});
}

DEVICE_TEST_CASE("tiles multiply in any layout, and at the edges", "[lang]") {
  const Rig rig{device};
  const lang::Kernel product{"product", multiply_tiles};
  const auto units = static_cast<std::uint32_t>(2 * rig.plane_size());
  std::mt19937 random{1};
  const auto check = [&]<class T, class Sum>(T, Sum, std::uint64_t m, std::uint64_t n,
                                             std::uint64_t k, bool turned) {
    CAPTURE(m, n, k, turned);
    const auto matrix = [&]<class U>(U, std::uint64_t rows, std::uint64_t columns, bool is_ones) {
      std::vector<U> values;
      while (values.size() < rows * columns)
        values.push_back(U(is_ones ? 1.0 : static_cast<double>(random() % 5) - 2));
      return turned ? rig.put(values, {columns, rows}).transposed()
                    : rig.put(values, {rows, columns});
    };
    const Tensor a = matrix(T{}, m, k, false), b = matrix(T{}, k, n, false),
                 c = matrix(Sum{}, m, n, true);
    product(rig.stream, {.cube_count = {(n + 15) / 16, (m + 31) / 32}, .cube_size = {units}}, c, a,
            b);
    const std::vector<T> left = rig.get<T>(a), right = rig.get<T>(b);
    const std::vector<Sum> seen = rig.get<Sum>(c);
    Floats expected(m * n, 1);
    for (std::size_t at = 0; at < m * n * k; ++at)
      expected[at / k] += left[at / k / n * k + at % k] * right[at % k * n + at / k % n];
    CHECK(Floats(seen.begin(), seen.end()) == expected);
  };
  check(Float16{}, float{}, 40, 24, 56, false);
  check(Float16{}, float{}, 40, 24, 56, true);
  check(BFloat16{}, Float16{}, 19, 21, 23, false);
}

}  // namespace
}  // namespace cubedock::test

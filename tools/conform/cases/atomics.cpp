// Atomics in generated code, on global and on shared memory.
#include "cases/cases.hpp"
#include "cases/exercise.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubedock::conform {

// Row 0 has every unit's share, and row 1 the sums of what each cube found in shared memory. Row 2
// counts the units that came first to an exchange.
void check_integer_atomics(const Subject& subject, DType dtype) {
  constexpr std::int64_t cubes = 32, units = 64, initial = Exercise::initial;
  const int bits = dtype == DType::I64 ? 40 : 32;
  const Numbers given =
      whole_numbers(cubes * units, bits, dtype == DType::U32 ? 0 : -std::ldexp(1, bits - 1));
  const auto gather = [&](std::int64_t first, std::int64_t count) {
    std::array<std::int64_t, 8> cells{initial, initial, initial, initial, initial, initial, 9, 9};
    for (std::int64_t i = first; i < first + count; ++i) {
      const auto x = static_cast<std::int64_t>(given[i]);
      cells = {cells[0] + x,
               std::min(cells[1], x),
               std::max(cells[2], x),
               cells[3] & (x | 5),
               cells[4] | (x & -256),
               cells[5] ^ x,
               9,
               9};
    }
    return cells;
  };
  std::vector<std::int64_t> cells(24, initial);
  std::ranges::copy(gather(0, cubes * units), cells.begin());
  for (std::int64_t cube = 0; cube < cubes; ++cube) {
    std::ranges::transform(gather(cube * units, units), std::span{cells}.subspan(8), &cells[8],
                           std::plus{});
  }
  cells[16] += 1 + cubes;
  cells[17] += 1 + cubes;
  Numbers expected;
  for (const std::int64_t cell : cells) {
    expected.push_back(static_cast<double>(static_cast<std::int64_t>(lang::bits_of(cell, dtype))));
  }

  const auto kernel = [dtype](AnyTensor output, AnyTensor input) {
    const lang::Index unit = lang::unit_pos();
    const lang::Value<> x = input(lang::cube_pos(), unit);
    const lang::Tensor<> staged = lang::shared(dtype, {1, 8});
    staged(0, unit) = std::int64_t{initial};
    lang::barrier();
    for (const lang::Tensor<>& cell : {output, staged}) {
      lang::atomic_add(cell(0, 0), x);
      lang::atomic_min(cell(0, 1), x);
      lang::atomic_max(cell(0, 2), x);
      lang::atomic_and(cell(0, 3), x | 5);
      lang::atomic_or(cell(0, 4), x & ~lang::cast(255, dtype));
      lang::atomic_xor(cell(0, 5), x);
      // Exactly one unit is the first.
      const auto count = [&](int column, const lang::Value<>& before) {
        lang::atomic_add(output(2, column), lang::cast(before != 9, dtype));
      };
      count(0, lang::atomic_exchange(cell(0, 6), 9));
      count(1, lang::atomic_compare_exchange(cell(0, 7), std::int64_t{initial}, 9));
    }
    lang::barrier();
    lang::atomic_add(output(1, unit), staged(0, unit));
  };
  subject.note("{}; the columns are add, min, max, and, or, xor, exchange and compare_exchange",
               to_string(dtype));
  Exercise{cubes, units, {dtype, units, given}, {dtype, 8, expected}, kernel}.run(subject);
}

void check_float_atomics(const Subject& subject) {
  const Numbers given = whole_numbers(32UL * 64, 8);
  const double sum = Exercise::initial + std::reduce(given.begin(), given.end());
  const auto kernel = [](AnyTensor output, AnyTensor input) {
    const lang::Value<> x = input(lang::cube_pos(), lang::unit_pos());
    const lang::Tensor<float> staged = lang::shared<float>({1});
    staged(lang::unit_pos()) = 0;
    lang::barrier();
    lang::atomic_add(output(0, 0), x);
    lang::atomic_add(staged(0), x);
    lang::barrier();
    lang::when(lang::unit_pos() == 0, [&] { lang::atomic_add(output(0, 1), staged(0)); });
  };
  Exercise{32, 64, {DType::F32, 64, given}, {DType::F32, 2, {sum, sum}}, kernel}.run(subject);
}

}  // namespace cubedock::conform

// The kernels of one pass of a radix sort, which orders rows by one digit and is stable.
//
// A cube has a unit for each value of a digit. It takes one *part* of a row: `turns` tiles, each of
// `count` elements for a unit. No cube waits for another. Instead, the first kernel counts the
// digits of each part into `counts`, [row, part, digit]. Where there are many parts, it also adds
// them to `totals`, which has an entry for each `parts_per_total` of them.
#pragma once

#include <cubedock/lang.hpp>

namespace cubedock::sorting {

inline constexpr int parts_per_total = 32;

void count_digits(const lang::Tensor<>& counts, const lang::Tensor<>& totals,
                  const lang::Tensor<>& x, const lang::Tensor<>& rows, const lang::Index& turns,
                  const lang::Value<int>& shift, std::int64_t order, int count);

/// `origins` has the positions that x's elements had at first, unless that is where they are.
void move_by_digit(const lang::Tensor<>& values, const lang::Tensor<>& positions,
                   const lang::Tensor<>& origins, const lang::Tensor<>& counts,
                   const lang::Tensor<>& totals, const lang::Tensor<>& x,
                   const lang::Tensor<>& rows, const lang::Index& turns,
                   const lang::Value<int>& shift, std::int64_t order, int count);

}  // namespace cubedock::sorting

// What each operation gives, by the manual's words.
#pragma once

#include "differential/program.hpp"

namespace cubedock::test::differential {

[[nodiscard]] Word wrap(DType dtype, std::uint64_t value);
[[nodiscard]] Word convert(DType from, DType to, Word word);
/// Between a word and the bits in memory.
[[nodiscard]] std::uint64_t encode(DType dtype, Word word);
[[nodiscard]] Word decode(DType dtype, std::uint64_t bits);
/// Any two NaN are the same.
[[nodiscard]] bool is_same(DType dtype, Word a, Word b);

/// An operation on two words of one type, or on one. A shift's count may have another.
[[nodiscard]] Word compute(Op op, DType dtype, Word a, Word b = 0);
/// One element of an expression that works on each, from those of its operands.
[[nodiscard]] Word compute(const Expression& expression, const std::array<Word, 3>& operands);

}  // namespace cubedock::test::differential
